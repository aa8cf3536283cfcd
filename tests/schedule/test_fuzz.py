"""Random primitives on random programs. `make fuzz` runs ten sequences for each of its examples."""

import os
from collections import Counter

import pytest

from tests.support.schedule_fuzzer import run_sequence

SEQUENCES = 10 * int(os.environ.get("TENSORIR_FUZZ_EXAMPLES", "24"))
SHARDS = 4


@pytest.mark.parametrize(
    "seed", [530, 1233, 1346, 1567, 2434, 3520, 11025, 16639, 20824, 41988, 45936, 50888]
)
def test_sequences_that_once_went_wrong(seed):
    tally = Counter()
    run_sequence(seed, tally)
    assert any(was_accepted for _, was_accepted in tally)


@pytest.mark.parametrize("shard", range(SHARDS))
def test_random_schedules_keep_the_result(shard):
    tally = Counter()
    for seed in range(shard * SEQUENCES // SHARDS, (shard + 1) * SEQUENCES // SHARDS):
        run_sequence(seed, tally)
    accepted = sum(count for (_, was_accepted), count in tally.items() if was_accepted)
    assert accepted > 0.4 * tally.total()
