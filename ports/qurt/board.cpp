#include "ports/qurt/board.h"

#include "ports/qurt/system.h"

namespace ingot::qurt {
namespace {

uint64_t features() {
  uint32_t version = 0;
  if (qurt_sysenv_get_arch_version(&version) != 0 || hvx_units() == 0) return 0;
  const auto from = [&](uint32_t first, uint64_t bit) { return (version & 0xFF) >= first ? bit : 0; };
  return feature::kHvx | from(0x66, feature::kHexagonV66) | from(0x68, feature::kHexagonV68) |
         from(0x69, feature::kHexagonV69) | from(0x73, feature::kHexagonV73);
}

}  // namespace

bool QurtBoard::is_supported() { return (features() & feature::kHexagonV66) != 0; }

bool QurtBoard::power_up() {
  HapPowerRequest request{.power_up = 1};
  if (HAP_power_set(this, &request) != 0) return false;
  uint32_t bytes = 0;
  uint32_t page_bytes = 0;
  uint32_t pages = 0;
  if (HAP_query_avail_VTCM && HAP_query_avail_VTCM(&bytes, &page_bytes, &pages) == 0 && bytes != 0) {
    vtcm_start_ = HAP_request_VTCM(bytes, 0);
  }
  if (vtcm_start_) vtcm_ = {static_cast<uint8_t*>(vtcm_start_), bytes};
  return true;
}

void QurtBoard::power_down() {
  if (vtcm_start_) HAP_release_VTCM(vtcm_start_);
  HapPowerRequest request{.power_up = 0};
  HAP_power_set(this, &request);
}

rpc::Hello QurtBoard::describe() {
  return {.machine = format::Machine::Hexagon,
          .features = features(),
          .fast_bytes = vtcm_.bytes(),
          .threads = hvx_units(),
          .counter = rpc::Counter::Cycles,
          .report_ms = kReportMs};
}

bool QurtBoard::add(const Loan& loan) {
  auto* kept = static_cast<Loan*>(memalign(alignof(Loan), sizeof(Loan)));
  if (!kept) return false;
  *kept = loan;
  kept->next = loans_;
  loans_ = kept;
  return true;
}

QurtBoard::Loan*& QurtBoard::find(const uint8_t* block) {
  Loan** link = &loans_;
  while (*link && (*link)->block != block) link = &(*link)->next;
  return *link;
}

uint8_t* QurtBoard::map(int descriptor) {
  void* start = nullptr;
  uint64_t physical = 0;
  if (HAP_mmap_get(descriptor, &start, &physical) != 0) return nullptr;
  auto* const data = static_cast<uint8_t*>(start);
  if (add({.block = data, .descriptor = descriptor})) return data;
  HAP_mmap_put(descriptor);
  return nullptr;
}

uint8_t* QurtBoard::allocate(rpc::Scope scope, size_t bytes, size_t alignment, uint64_t token) {
  if (scope == rpc::Scope::Fast) return vtcm_.allocate(bytes, alignment);
  if (scope == rpc::Scope::Shared) return map(static_cast<int>(token));
  void* const data = memalign(alignment < 8 ? 8 : alignment, bytes == 0 ? 1 : bytes);
  if (data) __builtin_memset(data, 0, bytes);
  return static_cast<uint8_t*>(data);
}

void QurtBoard::release(const rpc::Block& block) {
  if (block.scope == rpc::Scope::Fast) return vtcm_.release(block.data, block.bytes);
  if (Loan*& link = find(block.data)) {
    Loan* const loan = link;
    loan->library ? dlclose(loan->library) : HAP_mmap_put(loan->descriptor);
    link = loan->next;
    free(loan);
  }
  if (block.scope == rpc::Scope::Global) free(block.data);
}

// Only the DSP's loader can make memory executable. It copies the code; the weights stay where they are.
bool QurtBoard::make_executable(const Network& network) {
  if (find(network.file())) return true;
  char name[] = "libingot_00000000.so";  // The loader takes libraries of one name for the same.
  auto address = reinterpret_cast<uintptr_t>(network.file());
  for (int digit = 8; digit-- > 0; address >>= 4) name[9 + digit] = "0123456789abcdef"[address & 15];
  void* const library = dlopenbuf(name, reinterpret_cast<const char*>(network.file()),
                                  static_cast<int>(network.header().description.offset), kBindNow);
  if (!library) return false;
  const auto entry = reinterpret_cast<Entry>(dlsym(library, "ingot_entry"));
  if (entry && add({.block = network.file(), .library = library, .entry = entry})) return true;
  dlclose(library);
  return false;
}

Entry QurtBoard::entry_of(const Network& network) { return find(network.file())->entry; }

}  // namespace ingot::qurt
