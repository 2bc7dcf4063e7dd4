#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <exception>
#include <iostream>

#include "conf/command_line.h"
#include "conf/rules.h"
#include "proxy/lifecycle/server.h"
#include "proxy/lifecycle/signals.h"
#include "proxy/lifecycle/supervisor.h"
#include "proxy/log.h"
#include "proxy/log_sink.h"
#include "proxy/tls/credentials.h"

namespace sidecar {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;

// Before any thread starts.
void TuneProcess() {
  std::signal(SIGPIPE, SIG_IGN);
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // Otherwise each large message is a fresh mapping, whose page faults cost more than its copying.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
}

int Complain(const absl::Status& status, int exit_status) {
  if (status.ok()) return EXIT_SUCCESS;
  std::cerr << "tikv-sidecar: " << status.message() << "\n";
  return exit_status;
}

// Otherwise a socket would take one's place, and get the log.
void FillStandardDescriptors() {
  Fd null(open("/dev/null", O_RDWR));
  while (null.valid() && null.get() <= STDERR_FILENO) null = Fd(dup(null.release()));
}

int RunServer(std::span<const char* const> arguments, SupervisorLink& supervisor) {
  const std::optional<std::string> settings = supervisor.SettingsPath();
  absl::StatusOr<Invocation> invocation =
      settings ? ParseCommandLine(std::array{arguments[0], "--config", settings->c_str()})
               : ParseCommandLine(arguments);
  absl::StatusOr<Credentials::Shared> credentials =
      invocation.ok() ? Credentials::Load(invocation->options) : invocation.status();
  if (!credentials.ok()) return Complain(credentials.status(), kExitUsage);
  SetUpLog(invocation->options.log);
  const auto reload = [arguments](const Options& in_force) -> absl::StatusOr<Options> {
    absl::StatusOr<Invocation> anew = ParseCommandLine(arguments);
    const absl::Status status = anew.ok() ? ValidateReload(in_force, anew->options) : anew.status();
    if (!status.ok()) return status;
    return std::move(anew->options);
  };
  const absl::Status outcome =
      Serve({std::move(invocation->options), *std::move(credentials), reload, settings.has_value()},
            supervisor);
  if (outcome.ok()) return EXIT_SUCCESS;
  spdlog::error("{}", MessageOf(outcome));
  return kExitFailure;
}

int RunCommand(std::span<const char* const> arguments) {
  using Name = OperatorCommand::Name;
  absl::StatusOr<Invocation> invocation = ParseCommandLine(arguments);
  if (!invocation.ok()) {
    std::cerr << "tikv-sidecar: " << invocation.status().message()
              << "\nSee tikv-sidecar --help.\n";
    return kExitUsage;
  }
  auto& [command, options, text_to_print] = *invocation;
  if (command.name == Name::kDoctor) {
    spdlog::set_level(spdlog::level::off);
    return RunDoctor(command, options) ? EXIT_SUCCESS : kExitFailure;
  }
  if (command.name == Name::kReload) return Complain(ReloadSidecar(command), kExitFailure);
  Complain(command.file_status, kExitUsage);
  if (command.name == Name::kRelease) return Complain(ReleaseClients(command), kExitFailure);
  if (command.asks_a_sidecar()) return Complain(AskSidecars(command), kExitFailure);
  absl::StatusOr<Credentials::Shared> credentials = Credentials::Load(options);
  if (!credentials.ok()) return Complain(credentials.status(), kExitUsage);
  if (!text_to_print.empty()) {
    std::cout << text_to_print;
    return EXIT_SUCCESS;
  }
  BlockSignals();
  SetUpLog(options.log);
  return Supervise(options, {arguments.begin(), arguments.end()});
}

int Main(std::span<const char* const> arguments) {
  FillStandardDescriptors();
  TuneProcess();
  bool is_server = false;
  try {
    std::optional<SupervisorLink> supervisor = SupervisorLink::Inherit();
    is_server = supervisor.has_value();
    return supervisor ? RunServer(arguments, *supervisor) : RunCommand(arguments);
  } catch (const std::exception& error) {
    std::cerr << "tikv-sidecar: " << error.what() << "\n";
    if (is_server) std::abort();  // Only a crash has the supervisor start another.
    return kExitFailure;
  }
}

}  // namespace
}  // namespace sidecar

int main(int argc, char** argv) {
  const int exit_status = sidecar::Main({argv, static_cast<size_t>(argc)});
  sidecar::FlushLog();
  return exit_status;
}
