#include "tvm/serve/timer.h"

#include <algorithm>
#include <thread>

#include "tvm/bytes.h"

namespace ingot::tvm {
namespace {

constexpr int kMaxCalls = 10'000'000;
constexpr int kMaxRepeats = 1'000'000;

struct Settings {
  int calls;
  int repeats;
  int least_ms;
  int zero_time_tries = 100;
  int cooldown_ms = 0;
  int repeats_to_cooldown = 1;
  int flushed_bytes = 0;

  // TVM 0.8 sends 8 arguments, 0.9 sends 10, 0.10 to 0.13 send 11, and later versions 12.
  explicit Settings(const Arguments& given)
      : calls(given.integer(4, 1, kMaxCalls)),
        repeats(given.integer(5, 1, kMaxRepeats)),
        least_ms(given.integer(6, 0)) {
    size_t next = 7;
    if (given.size() >= 11) zero_time_tries = given.integer(next++, 0);
    if (given.size() >= 10) cooldown_ms = given.integer(next++, 0);
    if (given.size() >= 10) repeats_to_cooldown = given.integer(next++, 1);
    if (given.size() >= 12) flushed_bytes = given.integer(next++, 0);
    if (const std::string& name = given.get<std::string>(next); !name.empty()) {
      fail("the server has no preprocessing function '{}'; cache_flush_bytes empties the caches", name);
    }
  }
};

double seconds_for(const Function& timed, const Arguments& arguments, int calls) {
  if (timed.time) return timed.time(arguments, calls);
  const auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < calls; ++call) timed.call(arguments);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

std::vector<double> measure(const Device& device, const Function& timed, const Arguments& arguments,
                            const Settings& settings) {
  const size_t flushed = settings.flushed_bytes;
  const std::optional<Buffer> ballast = flushed == 0 ? std::nullopt : std::optional(device.allocate(2 * flushed));
  const double least = settings.least_ms * 1e-3;
  timed.call(arguments);
  std::vector<double> means;
  for (int calls = settings.calls, tries = 0; means.size() < settings.repeats;) {
    if (ballast) ballast->copy_from(*ballast, 0, flushed, flushed);
    const double seconds = seconds_for(timed, arguments, calls);
    if (seconds < least && calls < kMaxCalls && (seconds > 0 || ++tries < settings.zero_time_tries)) {
      const double enough = seconds > 0 ? calls * least / seconds + 1 : 0;
      calls = static_cast<int>(std::min<double>(std::max(enough, 2.0 * calls), kMaxCalls));
      continue;
    }
    const bool cools_down = means.size() % settings.repeats_to_cooldown == 0;
    if (cools_down) std::this_thread::sleep_for(std::chrono::milliseconds(settings.cooldown_ms));
    means.push_back(seconds / calls);
  }
  return means;
}

}  // namespace

FunctionPointer make_timer(const Device& device, FunctionPointer timed, const Arguments& settings) {
  return make_function([device, timed = std::move(timed), settings = Settings(settings)](const Arguments& arguments) {
    const std::vector<double> means = measure(device, *timed, arguments, settings);
    return ByteString{std::string(as_text(std::as_bytes(std::span(means))))};
  });
}

}  // namespace ingot::tvm
