#pragma once

#include "proxy/transport/connection.h"

namespace sidecar {

// nghttp2's side of a Connection: its options and callbacks, and headers in its format.
struct Connection::Callbacks {
  using HeaderList = absl::InlinedVector<nghttp2_nv, 16>;

  static const nghttp2_session_callbacks* Table();
  static const nghttp2_option* Options();
  static nghttp2_data_provider BodyOf(Stream& stream);
  // An `authority` and a `scheme` replace the request's own.
  static HeaderList ListOf(const Headers& headers, std::string_view authority = {},
                           std::string_view scheme = {});

 private:
  static int OnBeginHeaders(nghttp2_session*, const nghttp2_frame* frame, void* self);
  static int OnHeader(nghttp2_session*, const nghttp2_frame* frame, const uint8_t* name,
                      size_t name_size, const uint8_t* value, size_t value_size, uint8_t flags,
                      void* self);
  static int OnFrameReceived(nghttp2_session*, const nghttp2_frame* frame, void* self);
  static int OnInvalidFrame(nghttp2_session*, const nghttp2_frame*, int error, void* self);
  static int OnData(nghttp2_session* session, uint8_t, int32_t id, const uint8_t* data, size_t size,
                    void* self);
  static int OnFrameSent(nghttp2_session* session, const nghttp2_frame* frame, void* self);
  static int OnFrameNotSent(nghttp2_session* session, const nghttp2_frame* frame, int error,
                            void* self);
  static int OnStreamClosed(nghttp2_session*, int32_t id, uint32_t error_code, void* self);
  static ssize_t MeasureBody(nghttp2_session* session, int32_t id, uint8_t*, size_t room,
                             uint32_t* flags, nghttp2_data_source* source, void*);
  static int SendBody(nghttp2_session*, nghttp2_frame*, const uint8_t* frame_header, size_t size,
                      nghttp2_data_source* source, void* self);
};

// With this much serialised, the connection writes before it asks nghttp2 for more.
inline constexpr size_t kWriteBatchBytes = size_t{512} * 1024;

inline std::string_view AsText(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

}  // namespace sidecar
