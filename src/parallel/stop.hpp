#pragma once

#include <exception>

#include "parallel/communicator.hpp"

namespace dxrun {

// Thrown on every rank at once, at a point where all finished work is on disk.
class Stopped : public std::exception {};

// Both ask for a stop: the one when SIGUSR1 arrives, the other so long after the program began.
void stop_on_signal();
void stop_after(double seconds);

// On this rank.
bool stop_is_asked();
// Collective. Call it only after some work, so that every attempt gets further than the last.
void stop_if_asked(const Communicator& world);

}  // namespace dxrun
