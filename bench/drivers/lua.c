// Runs a script that uses calls, tables, strings, coroutines and the collector.
#include "lauxlib.h"
#include "lua.h"
#include "lualib.h"

static const char SCRIPT[] =
    "local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end\n"
    "local function tree(d) return d > 0 and {tree(d - 1), tree(d - 1)} or {} end\n"
    "local words, counts, kinds, sum = {}, {}, 0, 0\n"
    "for i = 1, 20000 do words[i] = string.format('w%x', i * 7919 % 10007) end\n"
    "table.sort(words)\n"
    "for word in table.concat(words, ' '):upper():gmatch('%w+') do\n"
    "  kinds = kinds + (counts[word] and 0 or 1)\n"
    "  counts[word] = (counts[word] or 0) + 1\n"
    "end\n"
    "for _ = 1, 10 do tree(12) end\n"
    "for x in coroutine.wrap(function() for i = 1, 20000 do coroutine.yield(i) end end) do\n"
    "  sum = sum + math.sqrt(x) + load('return ' .. x % 7)()\n"
    "end\n"
    "print(fib(25), kinds, sum)\n";

int main(void) {
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    return luaL_dostring(state, SCRIPT);
}
