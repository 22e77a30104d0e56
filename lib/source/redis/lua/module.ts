/**
 * A piece of Lua with a scope of its own. It uses the prelude and the modules that it `needs`, and
 * offers the table that its last statement returns. `npm run check:lua` finds any other name.
 */
export interface LuaModule {
  readonly name: string;
  readonly needs: readonly LuaModule[];
  readonly lua: string;
}

/**
 * Lua that can load each needed module, and then runs `lua`. Redis defines a script's functions anew
 * on every call, and even one for each module takes longer than a common call does. So the modules
 * are fields of one table, and one function defines each when it is first read.
 */
export function assemble({ needs, lua }: Omit<LuaModule, 'name'>): string {
  const modules = new Set(needs);
  for (const module of modules) for (const needed of module.needs) modules.add(needed);
  if (modules.size === 0) return lua;
  return `
local MODULES = setmetatable({}, { __index = function(MODULES, moduleName)
${[...modules].map(define).join('else')}end
return MODULES[moduleName]
end })
${link({ needs, lua })}`;
}

function define(module: LuaModule): string {
  const { name } = module;
  return `if moduleName == '${name}' then\n${link(module).replace(/^return /m, `MODULES.${name} = `)}`;
}

/** A module that is not among the needs stays an unknown name. */
function link({ needs, lua }: Omit<LuaModule, 'name'>): string {
  const names = needs.map(({ name }) => name);
  const linked = lua.replace(/\b[A-Z][a-z]\w*(?=\.\w)/g, (name) =>
    names.includes(name) ? `MODULES.${name}` : name,
  );
  return `-- needs: ${names.join(', ')}${linked}`;
}
