-- One unit of work for Lua's interpreter, spread over its whole runtime. Each part returns an
-- integer that depends on all that it computed.

local function random(seed)
  return function(limit)
    seed = (seed * 1103515245 + 12345) % 2147483648
    return (seed >> 8) % limit + 1
  end
end

local function fibonacci(n)
  if n < 2 then return n end
  return fibonacci(n - 1) + fibonacci(n - 2)
end

local function calls(draw)
  local function total(...)
    local sum = 0
    for index = 1, select("#", ...) do sum = sum + select(index, ...) end
    return sum
  end
  local sum = fibonacci(20)
  for n = 1, 500 do sum = sum + total(n, draw(9), 3, 4) end
  return sum
end

local function numbers(draw)
  local composite, primes = {}, 0
  for n = 2, 8000 do
    if not composite[n] then
      primes = primes + 1
      for multiple = n * n, 8000, n do composite[multiple] = true end
    end
  end
  local length = 0.0
  for n = 1, 4000 do length = length + math.sqrt(n * 0.5 + draw(100)) / 3 end
  return primes + math.floor(length)
end

local function strings(draw)
  local words = {}
  for index = 1, 600 do
    words[index] = string.format("%s%d", string.char(96 + draw(26)):rep(draw(4)), draw(20))
  end
  local text, counts, sum = table.concat(words, " "), {}, 0
  for word in text:gmatch("%a+") do counts[word] = (counts[word] or 0) + 1 end
  for word, count in pairs(counts) do sum = sum + #word * count * word:byte() end
  local doubled = text:gsub("%d+", function(digits) return tonumber(digits) * 2 end)
  table.sort(words)
  return sum + #doubled:upper():reverse() + #(words[1] .. words[#words])
end

local function sorting(draw)
  local records, sum = {}, 0
  for index = 1, 1000 do records[index] = { key = draw(100000) } end
  table.sort(records, function(a, b) return a.key < b.key end)
  for index, record in ipairs(records) do sum = sum + index * record.key end
  return sum
end

local Vector = {}
Vector.__index = Vector
function Vector.new(x, y) return setmetatable({ x = x, y = y }, Vector) end
function Vector.__add(a, b) return Vector.new(a.x + b.x, a.y + b.y) end
function Vector:norm() return math.abs(self.x) + math.abs(self.y) end

local function closures(draw)
  local position, steps = Vector.new(0, 0), {}
  for index = 1, 1000 do
    local step = Vector.new(draw(7) - 4, draw(7) - 4)
    steps[index] = function() position = position + step end
  end
  while #steps > 0 do table.remove(steps)() end
  return position:norm()
end

local function garbage()
  local function tree(depth)
    if depth == 0 then return {} end
    return { tree(depth - 1), tree(depth - 1) }
  end
  local function size(node)
    return node[1] and 1 + size(node[1]) + size(node[2]) or 1
  end
  return size(tree(10)) + size(tree(9))
end

local function errors(draw)
  local function checked(n)
    if n % 3 == 0 then error({ code = n }) end
    return n
  end
  local source = coroutine.wrap(function()
    while true do coroutine.yield(draw(1000)) end
  end)
  local sum = 0
  for _ = 1, 600 do
    local ok, result = pcall(checked, source())
    sum = sum + (ok and result or -result.code)
  end
  return sum
end

return function(seed)
  local draw, checksum = random(seed), 0
  for _ = 1, 2 do
    for _, part in ipairs({ calls, numbers, strings, sorting, closures, garbage, errors }) do
      checksum = checksum * 31 + part(draw)
    end
  end
  return checksum
end
