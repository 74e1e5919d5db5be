"""Sampled prompts, ablation, path patching and the other usual tools for circuits."""
