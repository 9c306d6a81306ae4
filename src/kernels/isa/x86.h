// AVX2 and AVX-512, with or without VNNI. Builtins and assembly stand in for <immintrin.h>, which is slow to parse.
#pragma once

#include "kernels/isa/amx.h"
#include "kernels/isa/generic.h"

namespace ingot::kernels {

#ifdef __AVX512BW__
constexpr int kRegisterBytes = 64;
#define INGOT_X86(name) __builtin_ia32_##name##512
#else
constexpr int kRegisterBytes = 32;
#define INGOT_X86(name) __builtin_ia32_##name##256
#endif

constexpr int kWords = kRegisterBytes / 4;

template <class T>
using Register = Vec<T, kRegisterBytes / sizeof(T)>;

// The vector types that builtins take.
template <class T, class V>
INGOT_INLINE auto raw(V x) {
  using Raw [[gnu::vector_size(sizeof(V))]] = T;
  return __builtin_bit_cast(Raw, x);
}
template <class T, class V>
INGOT_INLINE Register<T> cooked(V x) {
  return __builtin_bit_cast(Register<T>, x);
}

struct Avx2Isa : GenericIsa {
  static constexpr bool kRoundsFloats = true;
  static constexpr int kInlineCopyBytes = 2 * kRegisterBytes;

  static void enter_matrix_unit() { Amx::configure(); }
  static void leave_matrix_unit() { Amx::release(); }

  template <int N>
  INGOT_INLINE static Vec<int32_t, N> round_to_int(Vec<float, N> x) {
    return by_register<kWords>(
        [](Register<float> part) INGOT_LAMBDA {
#ifdef __AVX512BW__
          return cooked<int32_t>(__builtin_ia32_cvtps2dq512_mask(raw<float>(part), raw<int>(part), 0xFFFF, 4));
#else
          return cooked<int32_t>(__builtin_ia32_cvtps2dq256(raw<float>(part)));
#endif
        },
        x);
  }

  // Packs work within 16-byte lanes, so one permutation at the end restores the order.
  template <class To, int N>
  INGOT_INLINE static Vec<To, N> narrow(Vec<int32_t, N> x, int32_t offset) {
    if constexpr (sizeof(To) > 1 || N <= kWords) {
      return GenericIsa::narrow<To>(x, offset);
    } else {
      const auto to_words = [&](Vec<int32_t, 2 * kWords> pair) INGOT_LAMBDA {
        const auto words = cooked<int16_t>(INGOT_X86(packssdw)(raw<int>(low_half(pair)), raw<int>(high_half(pair))));
        return raw<short>(__builtin_elementwise_add_sat(words, splat<2 * kWords>(static_cast<int16_t>(offset))));
      };
      return by_register<4 * kWords>(
          [&](Vec<int32_t, 4 * kWords> four) INGOT_LAMBDA {
            const auto low = to_words(low_half(four));
            const auto high = N > 2 * kWords ? to_words(high_half(four)) : low;
            const auto packed =
                cooked<int32_t>(is_signed<To> ? INGOT_X86(packsswb)(low, high) : INGOT_X86(packuswb)(low, high));
            return bitcast<To>(
                shuffle<kWords>(packed, packed, [](int i) { return i % (kWords / 4) * 4 + i / (kWords / 4); }));
          },
          x);
    }
  }

  // Sixteen shuffles of 16 entries each. An index outside a shuffle's entries gets its top bit set, and so gives 0.
  template <class T, int N>
  INGOT_INLINE static Vec<T, N> lookup(const T* table, Vec<uint8_t, N> index) {
    if constexpr (sizeof(T) > 1 || N < 16) {
      return GenericIsa::lookup(table, index);
    } else {
      return by_register<kRegisterBytes>(
          [&](Register<uint8_t> part) INGOT_LAMBDA {
            Register<T> found{};
#pragma unroll
            for (int first = 0; first < 256; first += 16, part -= 16) {
              const auto entries = load<16>(table + first);
              const auto repeated = shuffle<kRegisterBytes>(entries, entries, [](int i) { return i % 16; });
              const auto place = __builtin_elementwise_add_sat(part, splat<kRegisterBytes>(uint8_t{0x70}));
              found |= cooked<T>(INGOT_X86(pshufb)(raw<char>(repeated), raw<char>(place)));
            }
            return found;
          },
          index);
    }
  }

  template <int N>
    requires(N > 1)
  INGOT_INLINE static Vec<int32_t, N> mul_high_normal(Vec<int32_t, N> a, Vec<int32_t, N> b) {
    return high_words<1>(a, b);
  }

  // clamp(rounding_shift(x, shift) + Zero, Low, High) as bytes, for shifts of at least one.
  template <class To, int Zero, int Low, int High, int N, int M>
  INGOT_INLINE static Vec<To, N> requantize(Vec<int32_t, N> x, Vec<int32_t, M> shift) {
    // How ties round matters only where negative results survive.
    if constexpr (Low < Zero) x = x < 0 ? __builtin_elementwise_max(x, splat<N>(-INT32_MAX)) - 1 : x;
    return limited<To, Zero, Low, High>(shift_and_add(x, shuffle<N>(shift, shift, [](int i) { return i % M; }), 0));
  }

  // The same of mul_high_normal(x, multiplier), for shifts of at least two and a Low no less than Zero.
  // Half of that product is enough then, and has room for the rounding.
  template <class To, int Zero, int Low, int High, int N>
  INGOT_INLINE static Vec<To, N> requantize_product(Vec<int32_t, N> x, Vec<int32_t, N> multiplier,
                                                    Vec<int32_t, N> shift) {
    return limited<To, Zero, Low, High>((high_words<0>(x, multiplier) + (splat<N>(1) << (shift - 2))) >> (shift - 1));
  }

  // Ties round up.
  template <int N>
  INGOT_INLINE static Vec<int32_t, N> shift_and_add(Vec<int32_t, N> x, Vec<int32_t, N> shift, int32_t offset) {
    const Vec<int32_t, N> halves = x >> (shift - 1);
    return halves - (halves >> 1) + offset;
  }

  template <class T, int N>
  INGOT_INLINE static Vec<T, N> mul_high(Vec<T, N> a, Vec<T, N> b) {
    if constexpr (sizeof(T) != 4 || N < 2) {
      return GenericIsa::mul_high(a, b);
    } else {
      const auto high = mul_high_normal(a, b);
      return high == lowest<T>() ? splat<N>(highest<T>()) : high;
    }
  }

 private:
  // Of (a * b + 2^30) << Shift. Even and odd lanes are multiplied apart, which saves widening them.
  template <int Shift, int N>
  INGOT_INLINE static Vec<int32_t, N> high_words(Vec<int32_t, N> a, Vec<int32_t, N> b) {
    return by_register<kWords>(
        [](Register<int32_t> x, Register<int32_t> y) INGOT_LAMBDA {
          const auto odd_lanes = [](Register<int32_t> v)
                                     INGOT_LAMBDA { return shuffle<kWords>(v, v, [](int i) { return i | 1; }); };
          // Assembly, since clang takes a full 64-bit multiply where one factor is a constant.
          const auto rounded = [](Register<int32_t> left, Register<int32_t> right) INGOT_LAMBDA {
            Register<uint64_t> product;
            asm("vpmuldq %2, %1, %0" : "=v"(product) : "v"(left), "v"(right));
            return bitcast<int32_t>((product + (1 << 30)) << Shift);
          };
          return shuffle<kWords>(rounded(x, y), rounded(odd_lanes(x), odd_lanes(y)),
                                 [](int i) { return i % 2 * kWords + (i | 1); });
        },
        a, b);
  }

  template <class To, int Zero, int Low, int High, int N>
  INGOT_INLINE static Vec<To, N> limited(Vec<int32_t, N> x) {
    return __builtin_elementwise_min(__builtin_elementwise_max(narrow<To>(x, Zero), splat<N>(To{Low})),
                                     splat<N>(To{High}));
  }
};

#ifdef __AVX512BW__
struct Isa : Avx2Isa {
  static constexpr bool kSplitsFloats = true;
#ifdef __AVX512VP2INTERSECT__  // Which among the targets only Zen 5 has.
  static constexpr bool kDividesQuickly = true;
#else
  static constexpr bool kDividesQuickly = false;
#endif

  template <int N, class T>
  INGOT_INLINE static Vec<T, N> load_part(const T* source, int count) {
    if constexpr (N * sizeof(T) > kRegisterBytes) {
      return join(count >= N / 2 ? load<N / 2>(source) : load_part<N / 2>(source, count),
                  count > N / 2 ? load_part<N / 2>(source + N / 2, count - N / 2) : Vec<T, N / 2>{});
    } else {
      if (is_plain(count)) return GenericIsa::load_part<N>(source, count);
      constexpr int kLanes = greatest(N, 16 / sizeof(T));
      const auto zeros = raw<char>(Vec<T, kLanes>{});
      const auto* bytes = reinterpret_cast<decltype(zeros)*>(source);
      const uint64_t mask = mask_of(count * sizeof(T));
      const auto as_lanes = [](auto loaded)
                                INGOT_LAMBDA { return lanes_of<0, N>(__builtin_bit_cast(Vec<T, kLanes>, loaded)); };
      // No wider than needed: even the lanes that are masked off pay for crossing a cache line.
      if constexpr (sizeof zeros == 16) return as_lanes(__builtin_ia32_loaddquqi128_mask(bytes, zeros, mask));
      if constexpr (sizeof zeros == 32) return as_lanes(__builtin_ia32_loaddquqi256_mask(bytes, zeros, mask));
      if constexpr (sizeof zeros == 64) return as_lanes(__builtin_ia32_loaddquqi512_mask(bytes, zeros, mask));
    }
  }

  template <class T, int N>
  INGOT_INLINE static void store_part(T* target, Vec<T, N> x, int count) {
    if constexpr (N * sizeof(T) > kRegisterBytes) {
      if (count < N / 2) return store_part(target, low_half(x), count);
      store(target, low_half(x));
      if (count > N / 2) store_part(target + N / 2, high_half(x), count - N / 2);
    } else {
      if (is_plain(count)) return GenericIsa::store_part(target, x, count);
      auto bytes = raw<char>(lanes_of<0, greatest(N, 16 / sizeof(T))>(x));
      auto* place = reinterpret_cast<decltype(bytes)*>(target);
      const uint64_t mask = mask_of(count * sizeof(T));
      if constexpr (sizeof bytes == 16) __builtin_ia32_storedquqi128_mask(place, bytes, mask);
      if constexpr (sizeof bytes == 32) __builtin_ia32_storedquqi256_mask(place, bytes, mask);
      if constexpr (sizeof bytes == 64) __builtin_ia32_storedquqi512_mask(place, bytes, mask);
    }
  }

#ifdef __AVX512VBMI__
  template <class T, int N>
  INGOT_INLINE static Vec<T, N> lookup(const T* table, Vec<uint8_t, N> index) {
    if constexpr (sizeof(T) > 1 || N < 4) {
      return GenericIsa::lookup(table, index);
    } else {
      return by_register<64>(
          [&](Register<uint8_t> part) INGOT_LAMBDA {
            const auto from = [&](const T* half) INGOT_LAMBDA {
              return cooked<T>(__builtin_ia32_vpermi2varqi512(raw<char>(load<64>(half)), raw<char>(part),
                                                              raw<char>(load<64>(half + 64))));
            };
            return bitcast<int8_t>(part) < 0 ? from(table + 128) : from(table);
          },
          index);
    }
  }
#endif

  template <class T, int N>
  INGOT_INLINE static Vec<T, N> scale_by_power_of_two(Vec<T, N> x, Vec<T, N> n) {
    if constexpr (sizeof(T) > 4) {
      return GenericIsa::scale_by_power_of_two(x, n);
    } else {
      return by_register<16>(
          [](Register<float> part, Register<float> power) INGOT_LAMBDA {
            return cooked<float>(
                __builtin_ia32_scalefps512_mask(raw<float>(part), raw<float>(power), raw<float>(part), 0xFFFF, 4));
          },
          x, n);
    }
  }

  // x less the nearest whole number, or less its floor.
  template <bool Nearest, int N>
  INGOT_INLINE static Vec<float, N> fraction(Vec<float, N> x) {
    return by_register<16>(
        [](Register<float> part) INGOT_LAMBDA {
          return cooked<float>(
              __builtin_ia32_reduceps512_mask(raw<float>(part), Nearest ? 8 : 9, raw<float>(part), 0xFFFF, 4));
        },
        x);
  }

  // table[index % 32]
  template <int N>
  INGOT_INLINE static Vec<float, N> pick_of_32(const float* table, Vec<int32_t, N> index) {
    return by_register<16>(
        [&](Register<int32_t> part) INGOT_LAMBDA {
          return cooked<float>(__builtin_ia32_vpermi2varps512(raw<float>(load<16>(table)), raw<int>(part),
                                                              raw<float>(load<16>(table + 16))));
        },
        index);
  }

  // A 14-bit estimate and one Newton step.
  template <class T, int N>
  INGOT_INLINE static Vec<T, N> reciprocal(Vec<T, N> x) {
    if constexpr (sizeof(T) > 4 || kDividesQuickly) {
      return GenericIsa::reciprocal(x);
    } else {
      const auto estimate = by_register<16>(
          [](Register<float> part) INGOT_LAMBDA {
            return cooked<float>(__builtin_ia32_rcp14ps512_mask(raw<float>(part), raw<float>(part), 0xFFFF));
          },
          x);
      return estimate + estimate * (1.0F - x * estimate);
    }
  }

 private:
  INGOT_INLINE static bool is_plain(int count) { return __builtin_constant_p(count) && (count & (count - 1)) == 0; }
  INGOT_INLINE static uint64_t mask_of(unsigned bytes) {
    return bytes >= 64 ? ~uint64_t{0} : (uint64_t{1} << bytes) - 1;
  }
};
#else
using Isa = Avx2Isa;
#endif

#if defined(__AVX512VNNI__)
#define INGOT_VNNI(name) #name " %2, %1, %0"
#elif defined(__AVXVNNI__)
#define INGOT_VNNI(name) "%{vex%} " #name " %2, %1, %0"
#endif

using FloatDot = MultiplyAddDot<float, kWords>;

template <class Mac, int Lanes, int TileRows, int Lines>
struct PairedSums;

// See kernels/paired.h. One block of assembly, since the tile has no register to spare for reordering.
struct PairedMac {
  using Floats = Register<float>;
  INGOT_INLINE static Floats mac(Floats sums, Floats a0, Floats a1, Floats a2, Floats b0, Floats b1, Floats b2) {
    Floats left;
    Floats right;
    asm volatile("vaddps %3, %7, %1\n\tvaddps %4, %6, %2\n\tvfmadd231ps %5, %8, %0\n\tvfmadd231ps %1, %2, %0"
                 : "+v"(sums), "=&v"(left), "=&v"(right)
                 : "v"(a0), "v"(a1), "v"(a2), "v"(b0), "v"(b1), "v"(b2));
    return sums;
  }
};
template <int TileRows, int Lines>
using PairedDot = PairedSums<PairedMac, kWords, TileRows, Lines>;

struct WordDot : RegisterDot<WordDot, int16_t, int16_t, kWords, 2> {
  INGOT_INLINE static Sums mac(Sums sums, As a, Bs b) {
#ifdef INGOT_VNNI
    asm(INGOT_VNNI(vpdpwssd) : "+v"(sums) : "v"(a), "v"(b));
#else
    // Kept apart from its neighbours, which clang would reorder until the sums no longer fit in registers.
    Sums products;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sums), "=&v"(products) : "v"(a), "v"(b));
#endif
    return sums;
  }
};

#ifdef __AVX512BF16__
// The weights are given as their bits.
struct BfloatDot : RegisterDot<BfloatDot, __bf16, uint16_t, kWords, 2> {
  INGOT_INLINE static Sums mac(Sums sums, As a, Bs b) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(bitcast<uint32_t>(a)), "v"(b));
    return sums;
  }
};
#endif

#ifdef INGOT_VNNI
struct ByteDot : RegisterDot<ByteDot, uint8_t, int8_t, kWords, 4> {
  INGOT_INLINE static Sums mac(Sums sums, As a, Bs b) {
    asm(INGOT_VNNI(vpdpbusd) : "+v"(sums) : "v"(a), "v"(b));
    return sums;
  }
};
#endif

}  // namespace ingot::kernels
