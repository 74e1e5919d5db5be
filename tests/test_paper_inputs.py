"""The schema of the five papers' fixtures/."""


def test_every_fact_of_every_input_is_a_contest(suite):
    contests = list(suite.inputs.contests())
    iran = {"answer": "Persian", "demonym": "Iranian", "rival": "English"}
    assert ("language-candidates-guessed", iran) in contests
    assert ("currency-prompt", {"answer": "yen"}) in contests
    assert ("capital-pairs", {"answer": "Madrid"}) in contests
    assert [name for name, _ in contests].count("currency-candidates") == 8
