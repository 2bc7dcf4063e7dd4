#include "proxy/lifecycle/server_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

#include "proxy/lifecycle/handover_socket.h"
#include "proxy/log.h"

namespace sidecar {
namespace {

constexpr int kSilentSecondsOfAHang = 10;
constexpr int kExitCannotRun = 127;  // As in a shell.

// With a `program` of -1, the first argument names it.
pid_t Spawn(int program, std::vector<std::string> arguments, const Fd& channel) {
  std::string variable = fmt::format("{}={}", kChannelVariable, channel.get());
  std::vector<char*> environment = {variable.data()};
  for (char** each = environ; *each != nullptr; ++each) environment.push_back(*each);
  // glibc keeps 7 free blocks of a size at hand, and a turn frees those of dozens of calls. It
  // reads this only as a program starts.
  std::string tuning = "GLIBC_TUNABLES=glibc.malloc.tcache_count=128";
  if (std::getenv("GLIBC_TUNABLES") == nullptr) environment.push_back(tuning.data());
  environment.push_back(nullptr);
  std::vector<char*> words(arguments.size() + 1);
  std::ranges::transform(arguments, words.begin(), [](std::string& word) { return word.data(); });

  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child != 0) return child;
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
      fcntl(channel.get(), F_SETFD, 0) == 0) {
    program < 0 ? execvpe(words[0], words.data(), environment.data())
                : fexecve(program, words.data(), environment.data());
  }
  _exit(kExitCannotRun);
}

}  // namespace

absl::StatusOr<std::unique_ptr<ServerProcess>> ServerProcess::Start(
    Loop& loop, Purpose purpose, std::vector<std::string> arguments, const Estate& estate,
    OnMessage on_message) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return absl::UnavailableError(ErrorText(errno));
  auto server = std::make_unique<ServerProcess>();
  server->channel_ = Fd(ends[0]);
  const Fd far_end(ends[1]);
  LimitWaits(server->channel_, 1s);
  const Json offer = {{"restart", purpose == Purpose::kRestart}, {"memo", estate.memo}};
  if (absl::Status sent = SendMessage(server->channel_, offer, estate.Descriptors()); !sent.ok())
    return sent;

  server->pid_ = Spawn(purpose == Purpose::kUpgrade ? -1 : estate.program.get(),
                       std::move(arguments), far_end);
  if (server->pid_ < 0) return absl::UnavailableError(ErrorText(errno));
  server->purpose_ = purpose;
  server->started_at_ = loop.Now();
  server->on_message_ = std::move(on_message);
  server->watch_.emplace(loop, ends[0], [&self = *server] { self.Read(); });
  return server;
}

// One that does not read its orders has hung, and is killed for that.
void ServerProcess::Order(const char* order) const {
  SendMessage(channel_, {{"order", order}}).IgnoreError();
}

void ServerProcess::Kill() const { kill(pid_, SIGKILL); }

void ServerProcess::KillIfHung() {
  if (++silent_seconds_ != kSilentSecondsOfAHang + 1) return;
  spdlog::error("process {} has hung for {} s, and is killed", pid_, kSilentSecondsOfAHang);
  Kill();
}

void ServerProcess::Read() {
  std::vector<Fd> descriptors;
  const absl::StatusOr<Json> message = ReceiveMessage(channel_, descriptors);
  if (absl::IsOutOfRange(message.status())) watch_.reset();
  if (!message.ok()) return;
  if (TextAt(*message, "event") == "alive") silent_seconds_ = 0;
  on_message_(*this, *message, std::move(descriptors));
}

std::string EndText(int status) {
  if (WIFSIGNALED(status))
    return fmt::format("was ended by signal {} ({})", WTERMSIG(status),
                       strsignal(WTERMSIG(status)));
  if (WEXITSTATUS(status) == kExitCannotRun) return "could not run its program";
  return fmt::format("exited with status {}", WEXITSTATUS(status));
}

}  // namespace sidecar
