"""Text that does not vary between programs."""

C_PRELUDE = """\
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32;
typedef unsigned long long u64; typedef __UINTPTR_TYPE__ uptr;
#ifdef __cplusplus
struct Base { virtual u32 act(u32 x) { return x; } virtual u32 size() { return 1; } };
template <int> struct Tag; struct Tool { template <class T> u32 get(u32); };
extern "C" {
#endif
#pragma GCC visibility push(default)
u32 text(const char *, u32); void note(const char *), show(u32), escape(const void *);
__attribute__((const, nothrow)) u32 blend(u32); __attribute__((noreturn)) void leave(u32);
u32 guarded(u32 (*)(u32), u32); extern u32 is_in_main, __start_table[], __stop_table[];
#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
"""
RUST_PRELUDE = """\
#![no_std]
extern "C" { fn text(s: *const u8, x: u32) -> u32; fn show(x: u32); fn escape(p: *const u8); }
"""
# What <coroutine> would supply, at a fraction of the time to compile.
COROUTINES = """\
#ifdef __cplusplus
namespace std {
template <class R, class...> struct coroutine_traits { using promise_type = R::promise_type; };
template <class = void> struct coroutine_handle {
  static coroutine_handle from_address(void *) noexcept { return {}; } };
}
struct Pause { bool await_ready() noexcept { return false; } void await_resume() noexcept {}
  template <class H> void await_suspend(H) noexcept {} };
struct Task { void *frame; struct promise_type {
  Task get_return_object() { return {__builtin_coro_promise(this, 1, true)}; }
  Pause initial_suspend() { return {}; } Pause final_suspend() noexcept { return {}; }
  void return_void() {} void unhandled_exception() {} }; };
#endif
"""
PADDING = """\
__attribute__((noinline)) static u32 {name}(u32 x) {{
  for (u32 i = 0; i < (x & 3); i++) x = blend(x ^ {n}) + text("padding {n}", x >> i);
  return blend(blend(x) * {n} + 1) ^ blend(x + {n}); }}"""
# Ends the program, so that the function which traps call is seen to be the right one.
PANIC = """\
void exit(int);
__attribute__((noinline)) void panic(void) { note("panic"); exit(0); }
"""
