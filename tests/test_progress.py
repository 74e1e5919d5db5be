SLOW = "[time.sleep(0.5) for _ in Progress(range(23), desc='scanning')]; claim.check(x=1.5)"


def test_progress_gets_from_a_captured_worker_to_the_terminal(toy):
    toy.write("claims/test_toy.py", "from harness.progress import Progress\n", "a")
    toy.add_claim("slow", SLOW)
    toy.add_claim("quick", "list(Progress(range(5), desc='trifle')); claim.check(x=1.5)")
    run = toy.run("-n", "1")
    assert run.status == 0
    assert "scanning: " in run.output
    assert "trifle" not in run.output
