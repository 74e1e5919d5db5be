"""What can be scored: a word, or a token's id."""

Word = str | int


class TokenAfterSpace(int):
    """The id of a word's first token, found without a prompt. It is wrong after a newline."""
