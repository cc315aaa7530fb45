"""The agents that write candidates: a model, a coding agent's command, or the offline agents.

`base.py` has their interface, and `factory.py` picks one for a search. `prompts.py` builds what a model is asked, and
`replies.py` finds the code in its answer. `gateway/__init__.py` describes how a request reaches a provider.
"""
