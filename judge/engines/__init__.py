"""Three engines behind one interface: vLLM, OpenAI-compatible servers, and transformers."""
