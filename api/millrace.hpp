#pragma once

// All of Millrace's core. Programs include it as <millrace/millrace.hpp>.

#include <millrace/api/connected_streams.hpp>
#include <millrace/api/environment.hpp>
#include <millrace/api/joins.hpp>
#include <millrace/api/keyed_stream.hpp>
#include <millrace/api/run.hpp>
#include <millrace/api/test_harness.hpp>
#include <millrace/engine/base/time.hpp>

#include <boost/describe/enum.hpp>
