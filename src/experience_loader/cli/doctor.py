"""`doctor`."""

from pathlib import Path

import click

from experience_loader.cli import options
from experience_loader.cli.output import COLOURS, show, show_json
from experience_loader.integrations.coding.doctor import examine


@click.command("doctor")
@options.location
@options.user
@options.encoder
@options.as_json
def doctor_command(location: str | None, user: str | None, encoder: str | None, as_json: bool) -> int:
    """Check the library, the model, the index and the installed clients. Exits with 1 on an error."""
    findings = list(examine(Path.cwd(), location, user, encoder))
    is_sound = all(finding.status != "error" for finding in findings)
    if as_json:
        show_json({"ok": is_sound, "checks": [finding._asdict() for finding in findings]})
    for finding in () if as_json else findings:
        show(f"{finding.status:<8}{finding.check}: {finding.detail}", colour=COLOURS.get(finding.status))
        if finding.fix:
            show(finding.fix, indent=8)
    return 0 if is_sound else 1
