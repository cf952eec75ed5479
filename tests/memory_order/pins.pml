/* The cache's pin protocol, on CPUs whose stores wait in buffers. See docs/contributing.md.
 *
 * One reader looks an entry up, twice. An evictor marks it and then tries to evict it; an eraser
 * removes it whatever its pins. Whichever has removed it destroys it once no hazard pointer names it.
 *
 * A thread has a buffer for each word, so its stores to different words may overtake each other,
 * and its loads may overtake them all. A release store waits for the thread's earlier ones. A
 * seq_cst write also holds back the thread's later loads until it is in memory.
 *
 * Defining one of these weakens a step, and must then lead to an error:
 *   WEAK_FILL  WEAK_MARK  WEAK_UNLINK  WEAK_RELEASE  NO_RECHECK  NO_CONFIRM
 */

#define READER  0
#define EVICTOR 1
#define ERASER  2

#define INDEX  0  /* 1 while the index slot has the entry */
#define HAZARD 1  /* 1 while the hazard pointer names it */
#define STATUS 2
#define VALUE  3  /* The holder's use of the value, as a store so that it can be late. */
#define WORDS  4

#define EVICTABLE 1
#define REMOVED   2
#define NOTHING  255

byte memory[WORDS];
byte buffers[3 * WORDS] = NOTHING;
bool chain_locked, is_held, is_destroyed;

#define buffer(thread, word) buffers[(thread) * WORDS + (word)]
#define load(thread, word) (buffer(thread, word) == NOTHING -> memory[word] : buffer(thread, word))
#define has_drained(thread) (buffer(thread, INDEX) == NOTHING && buffer(thread, HAZARD) == NOTHING && \
                             buffer(thread, STATUS) == NOTHING && buffer(thread, VALUE) == NOTHING)

inline store_relaxed(thread, word, value) {
  atomic { buffer(thread, word) == NOTHING -> buffer(thread, word) = value }
}
inline store_release(thread, word, value) {
  atomic { has_drained(thread) -> buffer(thread, word) = value }
}
inline store_seq_cst(thread, word, value) {
  atomic { has_drained(thread) -> memory[word] = value }
}

/* An exchange of any order reads the latest value, so it waits for every store to its word. */
#define is_settled(word) (buffer(READER, word) == NOTHING && buffer(EVICTOR, word) == NOTHING && \
                          buffer(ERASER, word) == NOTHING)

inline drain(thread, word) {
  buffer(thread, word) != NOTHING ->
  assert(word != VALUE || !is_destroyed);
  memory[word] = buffer(thread, word);
  buffer(thread, word) = NOTHING
}

proctype store_buffers(byte thread) {
end:
  do
  :: atomic { drain(thread, INDEX) }
  :: atomic { drain(thread, HAZARD) }
  :: atomic { drain(thread, STATUS) }
  :: atomic { drain(thread, VALUE) }
  od
}

/* engine::try_find and engine::find */
proctype reader() {
  byte round, status;
  for (round : 1 .. 2) {
    if
    :: load(READER, INDEX) == 0
    :: else ->
#ifdef WEAK_FILL
      store_relaxed(READER, HAZARD, 1);
#else
      store_seq_cst(READER, HAZARD, 1);
#endif
#ifndef NO_RECHECK
      if
      :: load(READER, INDEX) == 0 -> goto release
      :: else
      fi;
#endif
#ifndef NO_CONFIRM
      atomic { assert(!is_destroyed); status = load(READER, STATUS); is_held = status == 0 }
      if
      :: status != 0 -> skip  /* The inlined lookup gives up. */
      :: status != 0 ->
        atomic {
          is_settled(STATUS) && has_drained(READER) ->
          assert(!is_destroyed);
          memory[STATUS] = memory[STATUS] & ~EVICTABLE;
          is_held = memory[STATUS] == 0
        }
      :: else
      fi;
#else
      is_held = true;
#endif
      if
      :: is_held -> store_relaxed(READER, VALUE, round); is_held = false
      :: else
      fi;
release:
#ifdef WEAK_RELEASE
      store_relaxed(READER, HAZARD, 0)
#else
      store_release(READER, HAZARD, 0)
#endif
    fi
  }
}

inline lock_chain() { atomic { !chain_locked -> chain_locked = true } }

/* locked_chain::overwrite */
inline unlink(thread) {
#ifdef WEAK_UNLINK
  store_release(thread, INDEX, 0)
#else
  store_seq_cst(thread, INDEX, 0)
#endif
}

/* entry_store::sweep. The chain's unlock is a release store, and may be as late as the unlinking. */
inline retire(thread) {
  load(thread, HAZARD) == 0 -> is_destroyed = true;
  has_drained(thread) -> chain_locked = false
}

/* engine::take_from_index. The sublist's lock keeps the eraser from freeing the entry meanwhile. */
proctype evictor() {
  bool is_taken;
#ifdef WEAK_MARK
  atomic { is_settled(STATUS) -> buffer(EVICTOR, STATUS) = memory[STATUS] | EVICTABLE }
#else
  atomic { is_settled(STATUS) -> memory[STATUS] = memory[STATUS] | EVICTABLE }
#endif
  if
  :: load(EVICTOR, HAZARD) != 0 ->
    atomic { is_settled(STATUS) -> buffer(EVICTOR, STATUS) = memory[STATUS] & ~EVICTABLE }
  :: else
  fi;
  lock_chain();
  atomic {
    is_settled(STATUS) ->
    if
    :: memory[STATUS] == EVICTABLE && memory[INDEX] == 1 ->
      assert(!is_held);
      buffer(EVICTOR, STATUS) = EVICTABLE | REMOVED;
      is_taken = true
    :: else
    fi
  }
  if
  :: is_taken -> unlink(EVICTOR); retire(EVICTOR)
  :: else -> chain_locked = false
  fi
}

/* engine::erase */
proctype eraser() {
  lock_chain();
  if
  :: memory[INDEX] == 1 ->
    unlink(ERASER);
    atomic { is_settled(STATUS) -> buffer(ERASER, STATUS) = memory[STATUS] | REMOVED }
    retire(ERASER)
  :: else -> chain_locked = false
  fi
}

init {
  atomic {
    memory[INDEX] = 1;
    run store_buffers(READER);
    run store_buffers(EVICTOR);
    run store_buffers(ERASER);
    run reader();
    run evictor();
    run eraser()
  }
}
