#include "proxy/worker/worker.h"

#include <pthread.h>

namespace sidecar {

Worker::Worker(size_t index, Mode mode, const Address& pd_listen, ControlLink& control)
    : kv_(loop_, control, mode, index),
      pd_(loop_, control, mode, pd_listen),
      thread_([this] { loop_.Run(); }) {
  pthread_setname_np(thread_.native_handle(), ("worker-" + std::to_string(index)).c_str());
}

Worker::~Worker() {
  loop_.Post([this] {
    kv_.DisconnectClients();
    pd_.Shutdown();
  });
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
      service->Serve(std::make_unique<Socket>(loop_, std::move(client)), std::move(lease));
    }
  });
}

void Worker::Update(StoreView view) {
  loop_.Post([this, view = std::move(view)] { kv_.Update(view); });
}

void Worker::Update(PdView view) {
  loop_.Post([this, view = std::move(view)] { pd_.Update(view); });
}

void Worker::Tell(Ticket ticket, const Verdict& verdict) {
  loop_.Post([this, ticket, verdict] { kv_.OnVerdict(ticket, verdict); });
}

}  // namespace sidecar
