/* What compiled kernels call: a thread pool, an allocator for temporaries, and a poll for
 * interrupts. It needs only libc and pthreads, since exported libraries are linked with it too. */

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#if !defined(__x86_64__) && !defined(__aarch64__)
#error "tensorir runs on x86-64 and AArch64"
#endif

/* ---- Waiting for a word to change */

enum { SPIN_NS = 200000, NAP_NS = 20000000 };

#ifdef __linux__
#include <linux/futex.h>
#include <sys/syscall.h>

/* Unlike a condition variable, a futex never makes the waker wait for a descheduled sleeper. */
static void sleep_while(atomic_uint *word, unsigned value, int briefly) {
  struct timespec nap = {0, NAP_NS};
  syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, briefly ? &nap : NULL, NULL, 0);
}

static void wake(atomic_uint *word) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static void forget_sleepers(void) {}
#else
static pthread_mutex_t sleep_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t alarm_bell = PTHREAD_COND_INITIALIZER;

static void sleep_while(atomic_uint *word, unsigned value, int briefly) {
  struct timespec end;
  clock_gettime(CLOCK_REALTIME, &end);
  long ns = end.tv_nsec + NAP_NS;
  end.tv_sec += ns / 1000000000 + (briefly ? 0 : 86400);
  end.tv_nsec = ns % 1000000000;
  pthread_mutex_lock(&sleep_lock);
  if (*word == value) pthread_cond_timedwait(&alarm_bell, &sleep_lock, &end);
  pthread_mutex_unlock(&sleep_lock);
}

static void wake(atomic_uint *word) {
  (void)word;
  pthread_mutex_lock(&sleep_lock);
  pthread_cond_broadcast(&alarm_bell);
  pthread_mutex_unlock(&sleep_lock);
}

static void forget_sleepers(void) {
  pthread_mutex_init(&sleep_lock, NULL);
  pthread_cond_init(&alarm_bell, NULL);
}
#endif

static int64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Returns whether the word changed within SPIN_NS. */
static int spin_while(atomic_uint *word, unsigned value, int gives_way) {
  for (int64_t deadline = 0;;) {
    for (int turn = 0; turn < 256; turn++) {
      if (atomic_load_explicit(word, memory_order_acquire) != value) return 1;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#else
      __asm__ volatile("isb");
#endif
    }
    int64_t now = now_ns();
    if (!deadline) deadline = now + SPIN_NS;
    if (now > deadline) return 0;
    if (gives_way) sched_yield();
  }
}

/* ---- Rounding and flushing to zero. Workers follow the caller, or bits would depend on luck. */

#if defined(__x86_64__)
static uint64_t float_mode(void) { return __builtin_ia32_stmxcsr() & ~0x3Fu; /* not the flags */ }
static void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr((unsigned)mode); }
#else
static uint64_t float_mode(void) {
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
static void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#endif

/* ---- The thread pool
 *
 * It runs one loop at a time. The loop is cut into units, and thread t is dealt the t-th run of
 * them, so that on the next call it finds the same data in its cache. A thread claims units from
 * the front of its own share, then from the back of the others'. The loop ends when its units are
 * done, whoever did them: nobody waits for a worker to arrive or to leave. A worker reads the
 * loop's description only while it holds a claim, which keeps the loop from ending. */

typedef int32_t (*tensorir_task)(void *closure, int64_t begin, int64_t end);

enum { MAX_THREADS = 256, UNITS_PER_THREAD = 32, WORKER_STACK_BYTES = 8 << 20 };

#define OWN_LINE _Alignas(128)

static struct {
  OWN_LINE atomic_uint is_taken;
  unsigned threads; /* the caller included; 0 until the first loop */

  OWN_LINE atomic_uint loops_posted;
  atomic_uint sleeping_workers;
  tensorir_task task;
  void *closure;
  int64_t unit_length, longer_units; /* the first units have one iteration more */
  uint64_t float_mode;
  atomic_int status;

  OWN_LINE atomic_uint unfinished_units;
  atomic_uint caller_sleeps;

  struct {
    OWN_LINE atomic_uint units; /* the unclaimed ones, as first << 16 | end */
  } shares[MAX_THREADS];
} pool;

static _Thread_local int is_worker;

/* Long loops call tensorir_poll while this is set. The host sets both it and the handler. */
volatile int32_t tensorir_interrupted;
int32_t (*tensorir_interrupt_handler)(void);

int32_t tensorir_poll(void) {
  if (is_worker) return pool.status; /* the caller's answer reaches its workers this way */
  return tensorir_interrupt_handler ? tensorir_interrupt_handler() : 0;
}

static void report(int32_t status) {
  int no_failure = 0;
  if (status) atomic_compare_exchange_strong(&pool.status, &no_failure, status);
}

static int64_t start_of(int64_t unit) {
  return unit * pool.unit_length + (unit < pool.longer_units ? unit : pool.longer_units);
}

/* Claims half of what is left, again and again: few calls of the task, and an even finish. */
static void drain(atomic_uint *share, int from_front) {
  unsigned done = 0, seen = atomic_load_explicit(share, memory_order_relaxed);
  for (unsigned first, end; (first = seen >> 16) < (end = seen & 0xFFFF);) {
    unsigned taken = (end - first + 1) / 2;
    unsigned rest = from_front ? seen + (taken << 16) : seen - taken;
    if (!atomic_compare_exchange_weak(share, &seen, rest)) continue;
    if (!from_front) first = end - taken;
    if (is_worker && float_mode() != pool.float_mode) set_float_mode(pool.float_mode);
    if (!pool.status) report(pool.task(pool.closure, start_of(first), start_of(first + taken)));
    done += taken;
    seen = atomic_load_explicit(share, memory_order_relaxed);
  }
  if (done && atomic_fetch_sub(&pool.unfinished_units, done) == done && pool.caller_sleeps)
    wake(&pool.unfinished_units);
}

static void take_part(unsigned self) {
  for (unsigned turn = 0; turn < pool.threads; turn++)
    drain(&pool.shares[(self + turn) % pool.threads].units, turn == 0);
}

static void *work(void *number) {
  is_worker = 1;
  for (;;) {
    unsigned seen = pool.loops_posted;
    take_part((unsigned)(uintptr_t)number);
    /* An idle worker gives way: better to lose the core now than while holding a claim. */
    if (spin_while(&pool.loops_posted, seen, 1)) continue;
    pool.sleeping_workers++;
    while (pool.loops_posted == seen) sleep_while(&pool.loops_posted, seen, 0);
    pool.sleeping_workers--;
  }
  return NULL;
}

/* How many threads a pool that started now would have. */
int32_t tensorir_thread_count(void) {
  const char *setting = getenv("TENSORIR_NUM_THREADS");
  long count = setting ? strtol(setting, NULL, 10) : 0;
#ifdef __linux__
  cpu_set_t allowed;
  if (count < 1 && sched_getaffinity(0, sizeof allowed, &allowed) == 0) count = CPU_COUNT(&allowed);
#endif
  if (count < 1) count = sysconf(_SC_NPROCESSORS_ONLN);
  return count < 1 ? 1 : count > MAX_THREADS ? MAX_THREADS : (int32_t)count;
}

/* Starts a detached thread that leaves signals to the host's own threads. Returns 0 if it did. */
int tensorir_start_thread(void *(*run)(void *), void *argument) {
  sigset_t blocked, before;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGSEGV); /* a fault must still reach the host's crash handler */
  sigdelset(&blocked, SIGBUS);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  pthread_t thread;
  int error = pthread_create(&thread, &attributes, run, argument);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
  return error;
}

static void start_workers(void) {
  pool.threads = (unsigned)tensorir_thread_count();
  /* If one fails to start, the others take its share. */
  for (uintptr_t number = 1; number < pool.threads; number++)
    tensorir_start_thread(work, (void *)number);
}

static void wait_for_workers(void) {
  for (unsigned left; (left = pool.unfinished_units);) {
    /* The caller does not: a busy neighbour would keep the core for milliseconds. */
    if (spin_while(&pool.unfinished_units, left, 0)) continue;
    pool.caller_sleeps = 1;
    while ((left = pool.unfinished_units)) {
      sleep_while(&pool.unfinished_units, left, 1);
      if (tensorir_interrupted) report(tensorir_poll());
    }
    pool.caller_sleeps = 0;
  }
}

static int32_t run_on_pool(tensorir_task task, void *closure, int64_t count) {
  unsigned units = pool.threads * UNITS_PER_THREAD;
  if (count < units) units = (unsigned)count;
  unsigned shares = units < pool.threads ? units : pool.threads;
  pool.task = task;
  pool.closure = closure;
  pool.float_mode = float_mode();
  pool.unit_length = count / units;
  pool.longer_units = count % units;
  atomic_store_explicit(&pool.status, 0, memory_order_relaxed);
  atomic_store_explicit(&pool.unfinished_units, units, memory_order_relaxed);
  for (unsigned t = 0; t < shares; t++) {
    unsigned share = (t * units / shares) << 16 | (t + 1) * units / shares;
    atomic_store_explicit(&pool.shares[t].units, share, memory_order_release);
  }
  pool.loops_posted++;
  if (pool.sleeping_workers) wake(&pool.loops_posted);
  take_part(0);
  wait_for_workers();
  return pool.status;
}

int32_t tensorir_parallel_for(tensorir_task task, void *closure, int64_t count) {
  if (count <= 0) return 0;
  /* A nested loop, or one from a second thread of the host, finds the cores busy already. */
  if (count == 1 || pool.is_taken || atomic_exchange(&pool.is_taken, 1))
    return task(closure, 0, count);
  if (!pool.threads) start_workers();
  int32_t status = pool.threads > 1 ? run_on_pool(task, closure, count) : task(closure, 0, count);
  atomic_store_explicit(&pool.is_taken, 0, memory_order_release);
  return status;
}

/* ---- Temporaries
 *
 * Each thread keeps the blocks that it freed last. malloc would hand large ones back to the
 * kernel, and every call would then pay for page faults and cold caches. */

enum { ALIGNMENT = 64, KEPT_BLOCKS = 16, KEPT_BYTES = 64 << 20, HUGE_PAGE = 2 << 20 };

typedef struct {
  _Alignas(ALIGNMENT) size_t capacity;
} block_header;

typedef struct {
  block_header *blocks[KEPT_BLOCKS]; /* the oldest first */
  size_t count, bytes;
} block_cache;

static pthread_key_t cache_key;
static int has_cache_key;

static block_header *take_block(block_cache *cache, size_t place) {
  block_header *block = cache->blocks[place];
  cache->bytes -= block->capacity;
  cache->count--;
  memmove(&cache->blocks[place], &cache->blocks[place + 1], (cache->count - place) * sizeof block);
  return block;
}

static void free_cache(void *cache) {
  while (((block_cache *)cache)->count) free(take_block(cache, 0));
  free(cache);
}

/* NULL if this thread can keep nothing. */
static block_cache *own_cache(void) {
  if (!has_cache_key) return NULL;
  block_cache *cache = pthread_getspecific(cache_key);
  if (!cache && (cache = calloc(1, sizeof *cache)) && pthread_setspecific(cache_key, cache)) {
    free(cache);
    return NULL;
  }
  return cache;
}

void *tensorir_alloc(int64_t bytes) {
  if (bytes < 0 || bytes > INT64_MAX / 2) return NULL;
  size_t size = (size_t)bytes;
  block_cache *cache = own_cache();
  for (size_t place = cache ? cache->count : 0; place-- > 0;) {
    size_t capacity = cache->blocks[place]->capacity;
    if (size <= capacity && capacity <= 2 * size) return take_block(cache, place) + 1;
  }
  int is_huge = size >= 2 * HUGE_PAGE;
  void *memory;
  if (posix_memalign(&memory, is_huge ? HUGE_PAGE : ALIGNMENT, sizeof(block_header) + size))
    return NULL;
#ifdef MADV_HUGEPAGE
  if (is_huge) madvise(memory, size, MADV_HUGEPAGE);
#endif
  block_header *block = memory;
  block->capacity = size;
  return block + 1;
}

void tensorir_free(void *data) {
  if (!data) return;
  block_header *block = (block_header *)data - 1;
  block_cache *cache = own_cache();
  if (!cache || block->capacity > KEPT_BYTES) {
    free(block);
    return;
  }
  while (cache->count == KEPT_BLOCKS || cache->bytes + block->capacity > KEPT_BYTES)
    free(take_block(cache, 0));
  cache->blocks[cache->count++] = block;
  cache->bytes += block->capacity;
}

/* ---- Start-up */

/* A child has only the thread that forked. Its first parallel loop starts a new pool. */
static void forget_workers(void) {
  memset(&pool, 0, sizeof pool);
  forget_sleepers();
}

__attribute__((constructor)) static void start_runtime(void) {
  pthread_atfork(NULL, NULL, forget_workers);
  has_cache_key = pthread_key_create(&cache_key, free_cache) == 0;
}
