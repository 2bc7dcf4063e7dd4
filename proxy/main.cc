#include <malloc.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <exception>
#include <iostream>

#include "conf/command_line.h"
#include "proxy/control/control_loop.h"
#include "proxy/log.h"

namespace {

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;

// Before any thread starts.
void TuneProcess() {
  std::signal(SIGPIPE, SIG_IGN);
  setenv("GRPC_VERBOSITY", "NONE", 0);  // The sidecar logs its calls' failures itself.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
#ifdef __GLIBC__
  // Otherwise each large message is a fresh mapping, whose page faults cost more than its copying.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
#endif
}

int Main(std::span<const char* const> arguments) {
  const absl::StatusOr<sidecar::Invocation> invocation = sidecar::ParseCommandLine(arguments);
  if (!invocation.ok()) {
    std::cerr << "tikv-sidecar: " << invocation.status().message()
              << "\nSee tikv-sidecar --help.\n";
    return kExitUsage;
  }
  if (!invocation->text_to_print.empty()) {
    std::cout << invocation->text_to_print;
    return EXIT_SUCCESS;
  }
  TuneProcess();
  sidecar::SetUpLog();
  const absl::Status outcome = sidecar::RunSidecar(invocation->options);
  if (outcome.ok()) return EXIT_SUCCESS;
  spdlog::error("{}", sidecar::MessageOf(outcome));
  return kExitFailure;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return Main({argv, static_cast<size_t>(argc)});
  } catch (const std::exception& error) {
    std::cerr << "tikv-sidecar: " << error.what() << "\n";
    return kExitFailure;
  }
}
