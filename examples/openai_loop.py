"""A plain `openai` loop in which the model's one tool is a ptc sandbox.

OPENAI_API_KEY=... python examples/openai_loop.py MODEL
"""

import sys

from openai import OpenAI

import ptc

PRICES = {"A1": 2.5, "B2": 4.0, "C3": 11.25}


def skus() -> list[str]:
    """Every product's code."""
    return list(PRICES)


def price(sku: str) -> float:
    """Today's price of one product."""
    return PRICES[sku]


client = OpenAI()
with ptc.Sandbox(tools=[skus, price]) as box:
    messages = [
        {"role": "system", "content": box.prompt},
        {"role": "user", "content": "What does one of each product cost in all?"},
    ]
    for _ in range(20):
        reply = client.chat.completions.create(model=sys.argv[1], messages=messages, tools=[box.definition])
        message = reply.choices[0].message
        if not message.tool_calls:
            print(message.content)
            break
        messages.append(message)
        for call in message.tool_calls:
            text = box.handle(call.function.arguments)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": text})
    else:
        sys.exit("The model gave no answer in 20 steps.")
