#include "proxy/admin/routes.h"

#include <future>
#include <nlohmann/json.hpp>

#include "proxy/admin/pages.h"
#include "proxy/log.h"
#include "proxy/units.h"

namespace sidecar {
namespace {

constexpr int kConflict = 409;

constexpr const char* kStatusPage =
#include "status_page.html.inc"
    ;

Page Stopping() { return ErrorPage(HTTP_SERVUNAVAIL, "the sidecar is restarting or stopping"); }

Page Readiness(ControlLoop& control) {
  const absl::Status readiness = control.Readiness();
  if (readiness.ok()) return {.body = "ok\n"};
  return {.status = HTTP_SERVUNAVAIL, .body = MessageOf(readiness) + "\n"};
}

Page SwitchMode(ControlLoop& control, const Json& body) {
  const std::optional<Mode> mode = ModeNamed(TextAt(body, "mode"));
  if (!mode) return ErrorPage(HTTP_BADREQUEST, "mode must be enforce, observe or passthrough");
  control.SetMode(*mode);
  return JsonPage({{"mode", NameOf(*mode)}});
}

Page PinStore(ControlLoop& control, const Json& body) {
  const StoreId id = NumberAt(body, "store");
  const std::optional<Pin::As> as = PinNamed(TextAt(body, "as"));
  if (id == 0) return ErrorPage(HTTP_BADREQUEST, "store must be a store's id, as a number");
  if (!as) return ErrorPage(HTTP_BADREQUEST, "as must be avoided, trusted or none");
  Duration length{};
  if (as != Pin::As::kNone) {
    const absl::StatusOr<Duration> parsed = ParsePinLength(TextAt(body, "for"));
    if (!parsed.ok()) return ErrorPage(HTTP_BADREQUEST, "for: " + MessageOf(parsed.status()));
    length = *parsed;
  }
  const StoreDirectory::Store* store = control.directory().Find(id);
  if (store == nullptr || store->tombstone) {
    return ErrorPage(HTTP_NOTFOUND, fmt::format("PD names no store {}", id));
  }
  if (as != Pin::As::kNone && control.stores().mode() == Mode::kPassthrough) {
    return ErrorPage(kConflict, "passthrough mode judges no store, so a pin would do nothing");
  }
  control.PinStore(id, *as, length);
  return JsonPage(StoreJson(control, id));
}

Page SetReleased(ControlLoop& control, const Json& body) {
  const Json& released = At(body, "released");
  if (!released.is_boolean()) return ErrorPage(HTTP_BADREQUEST, "released must be true or false");
  const absl::Status status = control.SetReleased(released.get<bool>());
  return status.ok() ? ReleasePage(control) : ErrorPage(kConflict, MessageOf(status));
}

}  // namespace

Admin::Admin(ControlLoop& control, Settings settings, Fd listening)
    : control_(control),
      settings_(std::move(settings)),
      fd_(listening.get()),
      server_(loop_, std::move(listening), Routes()) {}

Admin::~Admin() {
  stopping_ = true;
  loop_.Stop();
}

void Admin::Start() {
  thread_ = std::jthread([this] { loop_.Run(); });
}

void Admin::SetAccess(AdminAccess access) {
  loop_.Post([this, access] { server_.SetAccess(access); });
}

void Admin::StopAccepting() {
  loop_.Post([this] { server_.StopAccepting(); });
}

template <typename Read>
std::optional<std::invoke_result_t<Read>> Admin::On(Loop& loop, Read read) {
  std::packaged_task<std::invoke_result_t<Read>()> task(std::move(read));
  auto result = task.get_future();
  loop.Post(std::move(task));
  while (result.wait_for(20ms) != std::future_status::ready) {
    if (stopping_) return std::nullopt;
  }
  return result.get();
}

Page Admin::Clients() {
  ClientCounts all;
  for (Ticket index = 0; index < control_.workers().size(); ++index) {
    Worker& worker = control_.workers().OwnerOf(index);
    const std::optional<ClientCounts> own = On(worker.loop(), [&worker] {
      ClientCounts clients;
      worker.ForEachService([&](Service& service) { service.CountClients(clients); });
      return clients;
    });
    if (!own) return Stopping();
    for (const auto& [client, connections] : *own) all[client] += connections;
  }
  return ClientsPage(all);
}

AdminServer::Routes Admin::Routes() {
  const auto showing = [this](const std::function<Page(ControlLoop&)>& show) {
    return AdminRoute{[this, show](const AdminRequest& /*request*/) {
      return On(control_.loop(), [=, this] { return show(control_); }).value_or(Stopping());
    }};
  };
  const auto changing = [this](const std::function<Page(ControlLoop&, const Json&)>& change) {
    const auto answer = [this, change](const AdminRequest& request) {
      const Json body = ParseJson(request.body);
      if (!body.is_object()) return ErrorPage(HTTP_BADREQUEST, "the body must be a JSON object");
      return On(control_.loop(),
                [=, this] { return control_.frozen() ? Stopping() : change(control_, body); })
          .value_or(Stopping());
    };
    return AdminRoute{answer, true};
  };
  AdminServer::Routes routes;
  routes["/"] = showing([](ControlLoop&) {
    return Page{.content_type = "text/html; charset=utf-8", .body = kStatusPage};
  });
  routes["/healthz"] = showing([](ControlLoop&) { return Page{.body = "ok\n"}; });
  routes["/readyz"] = showing(Readiness);
  routes["/metrics"] = {[this](const AdminRequest& /*request*/) {
    std::optional<Metrics> metrics = On(control_.loop(), [this] { return control_.ReadMetrics(); });
    if (!metrics) return Stopping();
    return Page{.content_type = "text/plain; version=0.0.4; charset=utf-8",
                .body = Render(*std::move(metrics))};
  }};
  routes["/v1/status"] =
      showing([this](ControlLoop& control) { return StatusPage(control, settings_.in_force); });
  routes["/v1/settings"] =
      showing([this](ControlLoop& control) { return SettingsPage(control, settings_.in_force); });
  routes["/v1/clients"] = {[this](const AdminRequest& /*request*/) { return Clients(); }};
  routes["/v1/stores"] = showing(StoresPage);
  routes["/v1/history"] = showing(HistoryPage);
  routes["/v1/feeds"] = showing(FeedsPage);
  routes["/v1/captures"] = showing(CapturesPage);
  routes["/v1/interventions"] = {[this](const AdminRequest& request) {
    return On(control_.loop(), [=, this] { return InterventionsPage(control_, request); })
        .value_or(Stopping());
  }};
  routes["/v1/incidents"] = {[this](const AdminRequest& request) {
    const auto read = On(control_.loop(), [this] {
      return std::pair(control_.directory().cluster(), control_.ReadIncidents());
    });
    return read ? IncidentsPage(read->first, read->second, request) : Stopping();
  }};
  routes["/v1/reload"] = changing([this](ControlLoop& /*control*/, const Json& /*body*/) {
    return JsonPage({{"pid", getpid()}, {"awaited", settings_.reload()}});
  });
  routes["/v1/mode"] = changing(SwitchMode);
  routes["/v1/pins"] = changing(PinStore);
  routes["/v1/release"] = changing(SetReleased);
  return routes;
}

}  // namespace sidecar
