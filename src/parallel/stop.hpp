#pragma once

#include <exception>

#include "base/files.hpp"

namespace dxrun {

// Thrown on every rank at once, at a point where all finished work is on disk.
class Stopped : public std::exception {};

// These ask for a stop: when SIGUSR1 arrives, so long after the program began, or once a file
// exists.
void stop_on_signal();
void stop_after(double seconds);
void stop_on_file(const fs::path& file);
// Says in that file, if there is one, that the run is unfinished. A launcher may hide the exit
// status.
void record_stop();

// On this rank.
bool stop_is_asked();

}  // namespace dxrun
