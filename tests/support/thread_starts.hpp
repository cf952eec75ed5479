#pragma once

// A program that links thread_starts.cpp can make the start of a thread fail, with EAGAIN.

namespace arcline::test::thread_starts {

/// Fails the calling thread's start of another that comes after `skipped` others.
void fail_after(int skipped);

/// Ends that, and says whether a start did fail.
bool stop_failing();

}  // namespace arcline::test::thread_starts
