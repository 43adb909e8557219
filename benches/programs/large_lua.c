// Drives Lua: `lua [CALLS]` calls the function of work.lua so many times, and prints a checksum.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "lauxlib.h"
#include "lua.h"
#include "lualib.h"

static const char script[] = {
#embed "../lua/work.lua"
};

static void check(lua_State *state, int status) {
  if (status != LUA_OK) {
    fprintf(stderr, "lua: %s\n", lua_tostring(state, -1));
    exit(1);
  }
}

// What the benchmarks call. Each call from C enters the interpreter's loop anew, as in a host that
// embeds Lua.
uint64_t workload(int calls) {
  lua_State *state = luaL_newstate();
  luaL_openlibs(state);
  check(state, luaL_loadbuffer(state, script, sizeof script, "work.lua"));
  check(state, lua_pcall(state, 0, 1, 0));
  uint64_t checksum = 0;
  for (int call = 0; call < calls; call++) {
    lua_pushvalue(state, -1);
    lua_pushinteger(state, call);
    check(state, lua_pcall(state, 1, 1, 0));
    checksum = checksum * 31 + (uint64_t)lua_tointeger(state, -1);
    lua_pop(state, 1);
  }
  lua_close(state);
  return checksum;
}

int main(int argc, char **argv) {
  printf("%016" PRIx64 "\n", workload(argc > 1 ? atoi(argv[1]) : 1));
  return 0;
}
