#include "proxy/worker/worker.h"

#include <pthread.h>

#include "proxy/worker/dispatch.h"

namespace sidecar {
namespace {

constexpr Duration kPatienceForNewMode = 6s;

}  // namespace

Worker::Worker(size_t index, const Options& options, ControlLink& control)
    : kv_(loop_, control, NewStoreCall, options.mode, index),
      pd_(loop_, control, NewPdCall, options),
      thread_([this] { loop_.Run(); }) {
  pthread_setname_np(thread_.native_handle(), ("worker-" + std::to_string(index)).c_str());
}

Worker::~Worker() {
  loop_.Post([this] { ForEachService([](Service& service) { service.DisconnectClients(); }); });
  loop_.Stop();
  thread_.join();
}

void Worker::ServePd(Fd client, std::shared_ptr<void> lease) {
  loop_.Post([this, client = std::move(client), lease = std::move(lease)]() mutable {
    pd_.Accept(std::move(client), std::move(lease));
  });
}

void Worker::ServeStore(StoreId store, Fd client, std::shared_ptr<void> lease) {
  loop_.Post([this, store, client = std::move(client), lease = std::move(lease)]() mutable {
    if (StoreService* service = kv_.FindStore(store)) {
      service->Accept(std::move(client), std::move(lease));
    }
  });
}

void Worker::Update(StoreView view) {
  loop_.Post([this, view = std::move(view)] { kv_.Update(view); });
}

void Worker::Update(PdView view) {
  loop_.Post([this, view = std::move(view)] { pd_.Update(view); });
}

void Worker::Update(Mode mode) {
  loop_.Post([this, mode] {
    // Whether a stream is inspected is settled when it opens.
    const bool renew = (mode == Mode::kPassthrough) != (kv_.mode() == Mode::kPassthrough);
    kv_.SetMode(mode);
    pd_.SetMode(mode);
    if (renew) ForEachService([](Service& service) { service.RenewStreams(kPatienceForNewMode); });
  });
}

void Worker::Update(std::shared_ptr<const Network> network) {
  loop_.Post([this, network = std::move(network)] { loop_.set_network(network); });
}

void Worker::Drain(Duration patience) {
  loop_.Post(
      [this, patience] { ForEachService([&](Service& service) { service.Drain(patience); }); });
}

void Worker::SetReleased(bool released) {
  loop_.Post([this, released] { pd_.SetReleased(released); });
}

void Worker::Survey(OnSurveyed on_surveyed) {
  loop_.Post([this, on_surveyed = std::move(on_surveyed)] {
    std::vector<ClientConnection> connections;
    ForEachService([&](Service& service) { service.Survey(connections); });
    on_surveyed(std::move(connections));
  });
}

void Worker::Ping(std::shared_ptr<void> token) {
  loop_.Post([this, token = std::move(token)] {
    if (BuffersAreTight()) ForEachService([](Service& service) { service.ShedStalledCalls(); });
  });
}

void Worker::ForEachService(absl::FunctionRef<void(Service&)> visit) {
  visit(pd_);
  kv_.ForEachStore(visit);
}

void Worker::Tell(Ticket ticket, const Verdict& verdict) {
  loop_.Post([this, ticket, verdict] { kv_.OnVerdict(ticket, verdict); });
}

}  // namespace sidecar
