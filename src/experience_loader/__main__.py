import sys

from experience_loader.cli import main

sys.exit(main())
