#pragma once

#include <string>
#include <vector>

namespace millrace {

/// Where the web page is served. It has no passwords or TLS, so whoever can reach it can read it.
struct WebOptions {
  int port = 0;                       ///< With 0, any that is free.
  std::string address = "127.0.0.1";  ///< An IP address of this machine, or "0.0.0.0" for all of them.
  std::vector<std::string> hosts{};   ///< The names that clients may use, besides `localhost` and IP addresses.
};

}  // namespace millrace
