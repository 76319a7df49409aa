"""A pydantic-ai agent whose one tool is a ptc sandbox.

pip install "pydantic-ai-slim[openai]"
OPENAI_API_KEY=... python examples/pydantic_ai_agent.py MODEL
"""

import asyncio
import sys

from pydantic_ai import Agent, Tool
from pydantic_ai.models.openai import OpenAIChatModel

import ptc

PRICES = {"A1": 2.5, "B2": 4.0, "C3": 11.25}


async def skus() -> list[str]:
    """Every product's code."""
    return list(PRICES)


async def price(sku: str) -> float:
    """Today's price of one product."""
    return PRICES[sku]


async def main(model: str) -> None:
    async with ptc.Sandbox(tools=[skus, price]) as box:

        async def run_code(code: str) -> str:
            return await box.ahandle({"code": code})

        tool = Tool(run_code, description=box.definition["function"]["description"])
        agent = Agent(OpenAIChatModel(model), instructions=box.prompt, tools=[tool])
        result = await agent.run("What does one of each product cost in all?")
        print(result.output)


asyncio.run(main(sys.argv[1]))
