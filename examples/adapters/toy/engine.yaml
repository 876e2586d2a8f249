# The folder's name is the engine's kind. docs/adapters.md describes every key.
runtime: python
adapter: adapter.py
formats: [huggingface]
