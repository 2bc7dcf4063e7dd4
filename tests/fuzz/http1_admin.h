// The admin port: a change gets through its guards when, and only when, it should.
#pragma once

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <arpa/inet.h>

#include <map>

#include "proxy/admin/admin_server.h"
#include "proxy/log.h"
#include "tests/fuzz/far_end.h"

namespace sidecar::fuzz {

// A request so ordinary that every server reads it alike.
struct PlainRequest {
  std::string method;
  std::string path;
  std::map<std::string, std::string> headers;  // In lower case.
  std::string body;
  std::string text;  // With CRLF, and the body's length.
};

inline bool IsMadeOf(std::string_view text, std::string_view marks) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return absl::ascii_isalnum(c) || marks.find(c) != std::string_view::npos;
  });
}

// `input` has bare line feeds, and the body is all that follows the empty line.
inline std::optional<PlainRequest> AsPlainRequest(const std::string& input) {
  const size_t end = input.find("\n\n");
  if (end == std::string::npos) return std::nullopt;
  const std::vector<std::string> lines = absl::StrSplit(input.substr(0, end), '\n');
  const std::vector<std::string> words = absl::StrSplit(lines[0], ' ');
  if (words.size() != 3 || (words[0] != "GET" && words[0] != "POST" && words[0] != "PUT") ||
      !words[1].starts_with('/') || !IsMadeOf(words[1].substr(1), "._-") ||
      words[2] != "HTTP/1.1") {
    return std::nullopt;
  }
  PlainRequest request{words[0], words[1], {}, input.substr(end + 2), lines[0] + "\r\n"};
  for (const std::string& line : std::span(lines).subspan(1)) {
    const std::pair<std::string, std::string> header =
        absl::StrSplit(absl::AsciiStrToLower(line), absl::MaxSplits(':', 1));
    const std::string& name = header.first;
    if (!IsPrintable(line) || name.size() == line.size() || !IsMadeOf(name, "-") ||
        name == "content-length" || name == "transfer-encoding" || name == "expect" ||
        !request.headers.emplace(name, absl::StripAsciiWhitespace(header.second)).second) {
      return std::nullopt;
    }
    request.text += line + "\r\n";
  }
  request.text += fmt::format("Content-Length: {}\r\n\r\n{}", request.body.size(), request.body);
  return request;
}

// Nothing for a spelling that no browser sends, which may go either way.
inline std::optional<bool> IsOwnHost(const std::string& header) {
  const std::string host = header.substr(0, header.find(':'));
  const std::string port = header.substr(host.size());
  if (!IsMadeOf(host, "._-") || port.find('/') != std::string::npos) return std::nullopt;
  in_addr ip{};
  if (host != "localhost" && inet_pton(AF_INET, host.c_str(), &ip) != 1) return false;
  return port.empty() || port == ":12390" ? std::optional(true) : std::nullopt;
}

// As docs/operators/admin.md has it.
inline std::optional<int> StatusDue(PlainRequest request, bool any_host) {
  const bool changes = request.path == "/change";
  if (!changes && request.path != "/look") return 404;
  if (request.method != (changes ? "POST" : "GET")) return 405;
  auto& headers = request.headers;
  if (changes && (headers.contains("origin") || headers.contains("sec-fetch-site"))) return 403;
  // The sender is this very process, as it is for a request that the sidecar has relayed.
  if (changes && !any_host) return 403;
  if (!any_host && headers.contains("host")) {
    const std::optional<bool> own = IsOwnHost(headers["host"]);
    if (!own) return std::nullopt;
    if (!*own) return 403;
  }
  if (!changes) return 200;
  const std::string type = headers["content-type"].substr(0, headers["content-type"].find(';'));
  return absl::StripAsciiWhitespace(type) == "application/json" ? 200 : 415;
}

inline void CheckAdminServer(HandLoop& loop, std::string_view input, std::minstd_rand& choices) {
  static const Fd listening = NewListener();
  std::vector<std::string> changes;
  AdminServer::Routes routes;
  routes["/look"] = {[](const AdminRequest& request) {
    return ErrorPage(HTTP_OK, request.query.empty() ? "" : request.query.begin()->second);
  }};
  routes["/change"] = {[&changes](const AdminRequest& request) {
                         changes.push_back(request.body);
                         return Page();
                       },
                       true};
  AdminServer server(loop, Fd(dup(listening.get())), std::move(routes));
  const bool any_host = choices() % 2 == 0;
  server.SetAccess({.open_to_all = any_host});
  const auto send_in_pieces = [&](std::string_view bytes) {
    FarEnd client = FarEnd::ConnectedTo(listening);
    loop.Turn();
    for (const std::string_view piece : Split(bytes, choices)) {
      client.Say(piece);
      loop.Turn();
    }
    return client;
  };

  const std::string text(input);
  if (const std::optional<PlainRequest> request = AsPlainRequest(text)) {
    FarEnd client = send_in_pieces(request->text);
    loop.TurnUntil([&] {
      client.Exchange();
      return absl::StrContains(client.heard(), "\r\n\r\n") || client.heard_all();
    });
    const bool changed = request->path == "/change" && client.heard().starts_with("HTTP/1.1 200 ");
    Require(changes == std::vector<std::string>(changed ? 1 : 0, request->body),
            "a change is made if it is answered with 200, and from the whole body");
    const std::optional<int> due = StatusDue(*request, any_host);
    Require(!due || client.heard().starts_with(fmt::format("HTTP/1.1 {} ", *due)),
            "a plain request gets the documented status");
    changes.clear();
  }

  // As it is, it may be any number of requests, or none. So its end is not waited for.
  FarEnd client = send_in_pieces(input);
  client.Exchange();
  Require(client.heard().empty() || client.heard().starts_with("HTTP/"), "an answer is HTTP");
  Require(changes.empty() || (absl::StrContains(text, "POST") &&
                              absl::StrContains(absl::AsciiStrToLower(text), "application/json")),
          "only a POST of JSON changes anything");
}

}  // namespace sidecar::fuzz
