"""python examples/with_openai_agents.py MODEL"""

import sys

from agents import Agent, function_tool
from airline import REQUEST, TOOLS

from experience_loader.integrations.openai_agents import ExperienceRunner


def main(model):
    agent = Agent("support", model=model, tools=[function_tool(tool) for tool in TOOLS])
    runner = ExperienceRunner("starter:airline")  # In place of the SDK's Runner.
    print(runner.run_sync(agent, REQUEST, max_turns=20).final_output)


if __name__ == "__main__":
    main(sys.argv[1])
