"""Choosing a model and a workspace: by questions the first time, or from `init`'s flags."""
