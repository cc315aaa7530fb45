-- Draws each search as virtual lines under its function: how it stands, and the diff of the candidate that is shown.

local M = {}

local namespace = vim.api.nvim_create_namespace("skyd")
local states = {}
local diff_groups = { ["+"] = "SkydAdded", ["-"] = "SkydRemoved" }

for group, link in pairs({ Title = "Title", Note = "Comment", Added = "Added", Removed = "Removed" }) do
  vim.api.nvim_set_hl(0, "Skyd" .. group, { link = link, default = true })
end

local function heading(search)
  for index, each in ipairs(search.candidates) do
    if each.id == search.shown then
      local several = #search.candidates > 1
      local place = several and (" (%d of %d)"):format(index, #search.candidates) or ""
      local hint = search.stale and "stale  :SkydEvolve :SkydDismiss"
        or ":SkydAccept" .. (several and " :SkydNext" or "") .. " :SkydPreview"
      return { { each.title .. place, search.stale and "SkydNote" or "SkydTitle" }, { "  " .. hint, "SkydNote" } }
    end
  end
end

local function lines_for(search, tab)
  local hint = (search.resumable and "  :SkydResume" or "") .. (search.running and "  :SkydStop" or "")
  local lines = { { { search.status .. hint, "SkydNote" } } }
  lines[2] = heading(search)
  for _, line in ipairs(search.stale and {} or search.diff) do
    table.insert(lines, { { (line:gsub("\t", tab)), diff_groups[line:sub(1, 1)] or "SkydNote" } })
  end
  return lines
end

local function draw(buffer, last, lines)
  for _, chunks in ipairs(lines) do
    table.insert(chunks, 1, { "│ ", "SkydNote" })
  end
  -- The buffer may have lost lines since the server saw it.
  local line = math.min(last, vim.api.nvim_buf_line_count(buffer) - 1)
  vim.api.nvim_buf_set_extmark(buffer, namespace, line, 0, { virt_lines = lines })
end

function M.show(state)
  local buffer = vim.uri_to_bufnr(state.uri)
  if not vim.api.nvim_buf_is_loaded(buffer) then
    return
  end
  states[buffer] = state
  vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
  for _, search in ipairs(state.searches) do
    draw(buffer, search.last, lines_for(search, (" "):rep(vim.bo[buffer].tabstop)))
  end
  for _, unseen in ipairs(state.unseen) do
    draw(buffer, unseen.line, { { { unseen.status .. "  :SkydStop", "SkydNote" } } })
  end
  for _, starting in ipairs(state.preparing) do
    draw(buffer, starting.last, { { { starting.status .. "  :SkydStop", "SkydNote" } } })
  end
end

function M.searches(buffer)
  return states[buffer] and states[buffer].searches or {}
end

function M.clear()
  for buffer in pairs(states) do
    if vim.api.nvim_buf_is_valid(buffer) then
      vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
    end
  end
  states = {}
end

return M
