"""Scoring words on their first tokens, beyond `logit_difference`."""

from harness.analysis.scoring import distinct_first_tokens, log_prob_of_the_rest, rank_span

__all__ = ["distinct_first_tokens", "log_prob_of_the_rest", "rank_span"]
