#include <absl/synchronization/mutex.h>
#include <malloc.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <exception>
#include <iostream>

#include "conf/command_line.h"
#include "conf/rules.h"
#include "proxy/lifecycle/process.h"
#include "proxy/lifecycle/signals.h"
#include "proxy/log.h"
#include "proxy/tls/credentials.h"

namespace sidecar {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;

// Before any thread starts.
void TuneProcess() {
  std::signal(SIGPIPE, SIG_IGN);
  setenv("GRPC_VERBOSITY", "NONE", 0);  // The sidecar logs its calls' failures itself.
  // Debian's Abseil is built to look for lock cycles, which costs gRPC more with every store.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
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

int Complain(const absl::Status& status, int exit_status) {
  if (status.ok()) return EXIT_SUCCESS;
  std::cerr << "tikv-sidecar: " << status.message() << "\n";
  return exit_status;
}

int Run(Options options, Credentials::Shared credentials, std::span<const char* const> arguments) {
  BlockSignals();
  SetUpLog(options.log);
  const auto reload = [arguments](const Options& in_force) -> absl::StatusOr<Options> {
    absl::StatusOr<Invocation> anew = ParseCommandLine(arguments);
    const absl::Status status = anew.ok() ? ValidateReload(in_force, anew->options) : anew.status();
    if (!status.ok()) return status;
    return std::move(anew->options);
  };
  const absl::Status outcome = RunSidecar(
      {std::move(options), std::move(credentials), {arguments.begin(), arguments.end()}, reload});
  if (outcome.ok()) return EXIT_SUCCESS;
  spdlog::error("{}", MessageOf(outcome));
  return kExitFailure;
}

int Main(std::span<const char* const> arguments) {
  using Name = OperatorCommand::Name;
  absl::StatusOr<Invocation> invocation = ParseCommandLine(arguments);
  if (!invocation.ok()) {
    std::cerr << "tikv-sidecar: " << invocation.status().message()
              << "\nSee tikv-sidecar --help.\n";
    return kExitUsage;
  }
  TuneProcess();
  auto& [command, options, text_to_print] = *invocation;
  if (command.name == Name::kDoctor) {
    spdlog::set_level(spdlog::level::off);
    return RunDoctor(command, options) ? EXIT_SUCCESS : kExitFailure;
  }
  if (command.name != Name::kRun && command.name != Name::kCheck) {
    return Complain(AskSidecar(command, options), kExitFailure);
  }
  absl::StatusOr<Credentials::Shared> credentials = Credentials::Load(options);
  if (!credentials.ok()) return Complain(credentials.status(), kExitUsage);
  if (text_to_print.empty()) return Run(std::move(options), *std::move(credentials), arguments);
  std::cout << text_to_print;
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace sidecar

int main(int argc, char** argv) {
  try {
    return sidecar::Main({argv, static_cast<size_t>(argc)});
  } catch (const std::exception& error) {
    std::cerr << "tikv-sidecar: " << error.what() << "\n";
    return sidecar::kExitFailure;
  }
}
