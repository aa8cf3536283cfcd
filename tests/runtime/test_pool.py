"""runtime.c by itself, driven from C, with more threads than this machine may have cores."""

import subprocess
from pathlib import Path

import pytest

from tensorir._core import runtime

STRESS = """
#include "runtime.c"
#include <assert.h>
#include <fenv.h>
#include <stdio.h>
#include <sys/wait.h>

enum { MOST = 5000 };
typedef struct { int visits[MOST]; int64_t failing; } tally;

static int32_t visit(void *closure, int64_t begin, int64_t end) {
  tally *counts = closure;
  assert(begin < end);
  for (int64_t i = begin; i < end; i++) {
    if (i == counts->failing) return 7;
    counts->visits[i]++;
  }
  return 0;
}

static void check_loop(int64_t count) {
  tally counts = {.failing = -1};
  assert(tensorir_parallel_for(visit, &counts, count) == 0);
  for (int64_t i = 0; i < MOST; i++) assert(counts.visits[i] == (i < count));
  counts.failing = count / 3;
  assert(tensorir_parallel_for(visit, &counts, count) == (count > 0 ? 7 : 0));
}

static int32_t nest(void *closure, int64_t begin, int64_t end) {
  for (int64_t i = begin; i < end; i++) check_loop(i);
  return 0;
}

static int32_t measure(void *total, int64_t begin, int64_t end) {
  *(_Atomic int64_t *)total += end - begin;
  return 0;
}

static int32_t meet(void *arrived, int64_t begin, int64_t end) {
  *(_Atomic int64_t *)arrived += end - begin;
  while (*(_Atomic int64_t *)arrived < tensorir_thread_count()) usleep(100);
  volatile float tiny = 1e-30f;
  return 1 + tiny > 1 ? 0 : 1; /* it rounds as the caller does */
}

static void check_all_threads_take_part(void) {
  _Atomic int64_t arrived = 0;
  fesetround(FE_UPWARD);
  assert(tensorir_parallel_for(meet, &arrived, tensorir_thread_count()) == 0);
  fesetround(FE_TONEAREST);
}

static void *check_loops(void *unused) {
  for (int64_t count = -1; count < MOST; count += count < 300 ? 1 : 331) check_loop(count);
  assert(tensorir_parallel_for(nest, NULL, 50) == 0);
  _Atomic int64_t total = 0;
  assert(tensorir_parallel_for(measure, &total, INT64_MAX) == 0 && total == INT64_MAX);
  return NULL;
}

static void *check_allocator(void *unused) {
  char *blocks[40];
  for (int round = 0; round < 2; round++) {
    for (int i = 0; i < 40; i++) {
      assert((blocks[i] = tensorir_alloc(i * i * 100)) && (uintptr_t)blocks[i] % 64 == 0);
      memset(blocks[i], i, i * i * 100);
    }
    for (int i = 1; i < 40; i++) assert(blocks[i][0] == i && blocks[i][i * i * 100 - 1] == i);
    for (int i = 0; i < 40; i++) tensorir_free(blocks[i]);
  }
  void *large = tensorir_alloc(40 << 20);
  tensorir_free(large);
  assert(tensorir_alloc(40 << 20) == large);
  tensorir_free(large);
  tensorir_free(NULL);
  assert(!tensorir_alloc(-1) && !tensorir_alloc(INT64_MAX) && !tensorir_alloc(INT64_C(1) << 60));
  return NULL;
}

int main(void) {
  check_loops(NULL);
  usleep(5000); /* long enough for the workers to fall asleep */
  check_all_threads_take_part();
  pthread_t threads[4];
  for (int i = 0; i < 4; i++)
    pthread_create(&threads[i], NULL, i ? check_loops : check_allocator, NULL);
  pid_t child = fork();
  if (!child) check_loops(NULL), check_all_threads_take_part(), _exit(0);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  int status;
  assert(waitpid(child, &status, 0) == child && status == 0);
  printf("%d", tensorir_thread_count());
}
"""


@pytest.fixture(scope="module", params=[[], ["-U__linux__"]], ids=["native", "posix"])
def stress(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    (folder / "stress.c").write_text(STRESS)
    options = ["-O1", "-Wall", "-Werror", "-pthread", f"-I{Path(runtime.__file__).parent}"]
    subprocess.run(["cc", *options, *request.param, "stress.c", "-lm"], cwd=folder, check=True)
    return folder / "a.out"


@pytest.mark.parametrize("threads", ["1", "2", "7"])
def test_every_iteration_runs_once(stress, threads):
    variables = {"TENSORIR_NUM_THREADS": threads}
    assert subprocess.check_output(stress, env=variables, text=True, timeout=120) == threads
