"""What the guide's examples import from the reader's own program."""

from langgraph.checkpoint.memory import InMemorySaver
from models import LangChainModel, OpenAIModel, call
from shop import tools

get_order, refund_order = (tool.__wrapped__ for tool in tools)
script = [[call("c1", "refund_order", order_id="9821", amount=49.9)]]
langchain_model, openai_model, checkpointer = LangChainModel(turns=script), OpenAIModel(script), InMemorySaver()
