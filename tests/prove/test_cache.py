from concurrent.futures import ThreadPoolExecutor

import pytest

from egraph_backend.prove.results import Verdict
from tests.helpers.proofs import decide

RIGHT = "isub(umax(a@32, b), b) => usub_sat(a, b)"
WRONG = "ieq(imul(a@32, 0x9e3779b1), 0x12345677) => false"


def test_a_proof_is_remembered_whatever_the_names_are():
    first, second = decide(RIGHT), decide("rule other: isub(umax(x@32, y), y) => usub_sat(x, y)")
    assert (first.cached, second.cached) == (False, True)
    assert second.method == first.method


def test_a_changed_meaning_is_proved_again():
    rule = "op twice(a: 32) -> 32 = {}\nrule r: twice(a) => ishl(a, 1)"
    assert decide(rule.format("a + a")).proved
    assert decide(rule.format("a + a + 1")).verdict is Verdict.REFUTED


def test_only_proofs_are_remembered(cache):
    decide(WRONG)
    decide(RIGHT, timeout=1e-9)
    decide(RIGHT, use_cache=False)
    assert not cache.exists()


@pytest.mark.parametrize("content", [b"", b"\xff\x00", b"bit-blasting\n", b"bit-blasting\negb-proof-1 00"])
def test_a_damaged_entry_is_proved_again(cache, content):
    decide(RIGHT)
    (entry,) = cache.iterdir()
    entry.write_bytes(content)
    again = decide(RIGHT)
    assert (again.proved, again.cached, decide(RIGHT).cached) == (True, False, True)


def test_the_entry_of_another_claim_does_not_count(cache):
    decide(RIGHT)
    (first,) = cache.iterdir()
    decide(RIGHT.replace("32", "64"))
    (second,) = set(cache.iterdir()) - {first}
    second.write_bytes(first.read_bytes())
    assert not decide(RIGHT.replace("32", "64")).cached


def test_a_cache_that_cannot_be_written_does_no_harm(cache):
    cache.parent.write_text("a file, where the folder should be")
    assert [(each.proved, each.cached) for each in (decide(RIGHT), decide(RIGHT))] == [(True, False)] * 2


def test_threads_share_the_prover_and_its_cache(cache):
    rules = [RIGHT, WRONG, "fneg(fmul(a@32, b)) => fmul(fneg(a), b)"] * 4
    with ThreadPoolExecutor(6) as threads:
        assert [each.proved for each in threads.map(decide, rules)] == [True, False, True] * 4
    assert not list(cache.glob(".*"))
