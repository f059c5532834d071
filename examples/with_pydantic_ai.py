"""python examples/with_pydantic_ai.py PROVIDER:MODEL"""

import sys

from airline import REQUEST, TOOLS
from pydantic_ai import Agent

from experience_loader.integrations.pydantic_ai import ExperienceCapability


def main(model):
    agent = Agent(model, tools=TOOLS, capabilities=[ExperienceCapability("starter:airline")])
    print(agent.run_sync(REQUEST).output)


if __name__ == "__main__":
    main(sys.argv[1])
