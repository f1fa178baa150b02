"""A `litellm.acompletion` loop that stores nothing. It downloads nothing, and never retries."""

import work  # isort: skip

import asyncio
import os

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
os.environ["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] = "True"
os.environ["LITELLM_MODE"] = "PRODUCTION"  # Or it would read a .env file above its own folder.

import litellm

litellm.disable_hf_tokenizer_download = True


async def ask(question: str) -> str:
    reply = await litellm.acompletion(
        model=f"openai/{work.MODEL}",
        messages=[{"role": "user", "content": question}],
        api_base=f"{work.URL}/v1",
        api_key="unused",
        max_retries=0,  # As Regua has it, and it is the faster way.
    )
    return reply.choices[0].message.content


work.report("litellm", asyncio.run(work.count_passes(ask)))
