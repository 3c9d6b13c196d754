//===- Plain.h - A type of a vendor's header, as we spell it ----*- C++ -*-===//

#ifndef TILEWRIGHT_UNITTESTS_RUNTIME_PLAIN_H
#define TILEWRIGHT_UNITTESTS_RUNTIME_PLAIN_H

#include <type_traits>

template <typename T>
struct Plain {
  using type = std::conditional_t<std::is_enum_v<T>, int, T>;
};
template <typename T>
struct Plain<T *> {
  using type =
      std::conditional_t<std::is_class_v<T>, void *, typename Plain<T>::type *>;
};
template <typename Result, typename... Parameters>
struct Plain<Result(Parameters...)> {
  using type =
      typename Plain<Result>::type(typename Plain<Parameters>::type...);
};

/// The name after the header's macros have picked a version of it.
#define SPELL(name) #name

#endif // TILEWRIGHT_UNITTESTS_RUNTIME_PLAIN_H
