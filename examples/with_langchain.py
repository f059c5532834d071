"""python examples/with_langchain.py PROVIDER:MODEL"""

import sys

from airline import REQUEST, TOOLS
from langchain.agents import create_agent

from experience_loader.integrations.langchain import ExperienceMiddleware


def main(model):
    agent = create_agent(model, TOOLS, middleware=[ExperienceMiddleware("starter:airline")])
    print(agent.invoke({"messages": [REQUEST]})["messages"][-1].text)


if __name__ == "__main__":
    main(sys.argv[1])
