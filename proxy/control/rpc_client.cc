#include "proxy/control/rpc_client.h"

#include <absl/container/flat_hash_map.h>
#include <grpc/grpc.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <thread>

#include "proxy/tls/credentials.h"
#include "proxy/transport/tallies.h"
#include "proxy/version.h"

namespace sidecar {
namespace {

constexpr Duration kIdleChannelLimit = 1min;

std::shared_ptr<grpc::Channel> NewChannel(const Address& server, const Network& network) {
  grpc::ChannelArguments arguments;
  arguments.SetUserAgentPrefix(std::string(kUserAgent));
  arguments.SetMaxReceiveMessageSize(kMaxOwnAnswerBytes);
  // It must take the same way as the data path, and must not inherit another channel's backoff.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // PD counts the pings that size the window against its limit.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 1 << 20);
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, server.ToString());

  std::shared_ptr<grpc::ChannelCredentials> credentials = grpc::InsecureChannelCredentials();
  if (network.credentials) {
    const PemFiles& files = network.credentials->files();
    credentials = grpc::SslCredentials({files.ca, files.key, files.cert});
    arguments.SetSslTargetNameOverride(CertifiedName(server.host));  // Not the mapped address.
  }
  return grpc::CreateCustomChannel("dns:///" + network.address_map.Apply(server).ToString(),
                                   credentials, arguments);
}

// gRPC wraps a failed connection's cause in several lines of its own.
std::string Gist(const std::string& message) {
  constexpr std::string_view kLastError = "last error: ";
  std::string_view gist = message;
  if (const size_t at = gist.find(kLastError); at != std::string_view::npos) {
    gist.remove_prefix(at + kLastError.size());
    if (const size_t code = gist.find(": "); code != std::string_view::npos)
      gist.remove_prefix(code + 2);
  }
  return std::string(gist);
}

bool IsIn(grpc_connectivity_state state, const std::shared_ptr<grpc::Channel>& channel) {
  return channel && channel->GetState(false) == state;
}

bool IsAboutTls(const std::string& message) {
  return message.find("Ssl handshake failed") != std::string::npos ||
         message.find("not in peer certificate") != std::string::npos;
}

}  // namespace

class RpcClient::Engine {
 public:
  explicit Engine(Loop& loop) : loop_(loop), thread_([this] { Drain(); }) {
    // Never undone. A connection attempt can outlive its channel, and gRPC would then shut down on
    // a detached thread, in a race with the process's exit.
    grpc_init();
  }

  ~Engine() {
    for (const auto& [key, call] : calls_) call->context.TryCancel();
    queue_.Shutdown();
    thread_.join();
  }

  void Start(const Rpc& rpc, OnDone on_done) {
    auto owned = std::make_unique<Call>();
    Call& call = *owned;
    calls_.emplace(&call, std::move(owned));
    call.server = rpc.server.ToString();
    call.on_new_connection = rpc.on_new_connection;
    call.channel =
        rpc.on_new_connection ? NewChannel(rpc.server, *loop_.network()) : ChannelTo(rpc.server);
    call.on_done = std::move(on_done);
    call.method = rpc.method;
    call.context.set_deadline(std::chrono::system_clock::now() + rpc.timeout);
    if (!rpc.metadata.first.empty())
      call.context.AddMetadata(rpc.metadata.first, rpc.metadata.second);

    const grpc::Slice request(rpc.request);
    call.reader =
        grpc::GenericStub(call.channel)
            .PrepareUnaryCall(&call.context, call.method, grpc::ByteBuffer(&request, 1), &queue_);
    call.reader->StartCall();
    call.reader->Finish(&call.answer, &call.status, &call);
  }

  bool IsConnectedTo(const Address& server) const {
    const auto cached = channels_.find(server.ToString());
    return cached != channels_.end() && IsIn(GRPC_CHANNEL_READY, cached->second.channel);
  }

  void Redial(const Address& server) { channels_.erase(server.ToString()); }

 private:
  struct Call {
    std::string server;
    std::string method;
    std::shared_ptr<grpc::Channel> channel;
    grpc::ClientContext context;
    std::unique_ptr<grpc::GenericClientAsyncResponseReader> reader;
    grpc::ByteBuffer answer;
    grpc::Status status;
    OnDone on_done;
    bool on_new_connection = false;
  };

  struct CachedChannel {
    std::shared_ptr<grpc::Channel> channel;
    // One whose call timed out while it connected. It goes on beside the later attempts, or a
    // server whose name or handshake takes longer than a call's timeout would never be reached.
    // It is also what gets gRPC to a name's next address, after 20 s at one that is silent.
    std::shared_ptr<grpc::Channel> slow;
    std::shared_ptr<const Network> network;
    Instant last_used;
  };

  std::shared_ptr<grpc::Channel> ChannelTo(const Address& server) {
    CachedChannel& cached = channels_[server.ToString()];
    // A connection that works outlives a rotation, as the clients' do.
    const std::shared_ptr<const Network>& network = loop_.network();
    if (cached.network != network &&
        (!IsIn(GRPC_CHANNEL_READY, cached.channel) ||
         cached.network->address_map.Apply(server) != network->address_map.Apply(server))) {
      cached = {.network = network};
    }
    if (cached.slow && !IsIn(GRPC_CHANNEL_CONNECTING, cached.slow)) {
      const std::shared_ptr<grpc::Channel> settled = std::exchange(cached.slow, nullptr);
      if (IsIn(GRPC_CHANNEL_READY, settled) && !IsIn(GRPC_CHANNEL_READY, cached.channel)) {
        cached.channel = settled;
      }
    }
    if (!cached.channel) cached.channel = NewChannel(server, *network);
    cached.last_used = loop_.Now();
    if (!sweep_.armed()) sweep_.FireIn(kIdleChannelLimit);
    return cached.channel;
  }

  void Drain() {
    void* tag = nullptr;
    for (bool ok = false; queue_.Next(&tag, &ok);) {
      loop_.Post([this, tag] { Finish(static_cast<Call*>(tag)); });
    }
  }

  void Finish(Call* finished) {
    const std::unique_ptr<Call> call = std::move(calls_.extract(finished).mapped());
    const grpc::StatusCode code = call->status.error_code();
    const bool unanswered = code == grpc::UNAVAILABLE || code == grpc::DEADLINE_EXCEEDED;
    const auto cached = channels_.find(call->server);
    if (call->on_new_connection && !unanswered && cached != channels_.end())
      cached->second.channel = call->channel;
    if (code == grpc::OK) {
      grpc::Slice answer;
      const bool has_answer = call->answer.DumpToSingleSlice(&answer).ok();
      call->on_done(has_answer ? std::string(answer.begin(), answer.end()) : std::string());
      return;
    }
    if (code == grpc::UNAVAILABLE && IsAboutTls(call->status.error_message())) {
      ++tallies.upstream_handshakes_failed;
    }
    // The policy paces the attempts, so each one after a failure resolves and dials afresh.
    if (unanswered && cached != channels_.end() && cached->second.channel == call->channel) {
      cached->second.channel = nullptr;
      if (!cached->second.slow && IsIn(GRPC_CHANNEL_CONNECTING, call->channel)) {
        cached->second.slow = call->channel;
      }
    }
    call->on_done(
        absl::Status(static_cast<absl::StatusCode>(code), Gist(call->status.error_message())));
  }

  void Sweep() {
    const Instant limit = loop_.Now() - kIdleChannelLimit;
    absl::erase_if(channels_, [&](const auto& entry) { return entry.second.last_used < limit; });
  }

  Loop& loop_;
  grpc::CompletionQueue queue_;
  absl::flat_hash_map<std::string, CachedChannel> channels_;
  absl::flat_hash_map<Call*, std::unique_ptr<Call>> calls_;
  Timer sweep_{loop_, [this] { Sweep(); }};
  std::thread thread_;
};

RpcClient::RpcClient(Loop& loop) : engine_(std::make_unique<Engine>(loop)) {}

RpcClient::~RpcClient() = default;

void RpcClient::Call(const Rpc& rpc, OnDone on_done) { engine_->Start(rpc, std::move(on_done)); }

bool RpcClient::IsConnectedTo(const Address& server) const {
  return engine_->IsConnectedTo(server);
}

void RpcClient::Redial(const Address& server) { engine_->Redial(server); }

}  // namespace sidecar
