-- Attaches `skyd lsp` to Python buffers, and sends it commands about the function at the cursor.

local display = require("skyd.display")

local M = {}

-- Neovim skips its own check of an edit's version while that is 0, and says "applied" of an edit that it dropped.
local function apply_edit(err, params, context)
  for _, change in ipairs(params.edit.documentChanges or {}) do
    if vim.lsp.util.buf_versions[vim.uri_to_bufnr(change.textDocument.uri)] ~= change.textDocument.version then
      return { applied = false, failureReason = "the buffer has just changed" }
    end
  end
  return vim.lsp.handlers["workspace/applyEdit"](err, params, context)
end

-- The preview opens beside the function, not over it.
local function show_preview(_, params)
  local from = vim.b.skyd_from or { buffer = vim.api.nvim_get_current_buf(), line = vim.fn.line(".") }
  vim.cmd.pedit({ vim.fn.fnameescape(vim.uri_to_fname(params.uri)) })
  vim.b[vim.uri_to_bufnr(params.uri)].skyd_from = from
  return { success = true }
end

-- A command in the preview is about the function that it shows.
local function leave_preview()
  local from = vim.b.skyd_from
  local window = from and vim.fn.bufwinid(from.buffer) or -1
  if window ~= -1 then
    vim.api.nvim_set_current_win(window)
    vim.fn.cursor(from.line, 0)
  end
end

-- `vim.ui.input` may answer later, and the server waits for that in a coroutine.
local function ask_for_call(_, question)
  local waiting = coroutine.running()
  vim.schedule(function()
    vim.notify("skyd: " .. question.reason)
    vim.ui.input({ prompt = "An example call: ", default = question.call }, function(answer)
      coroutine.resume(waiting, answer)
    end)
  end)
  return coroutine.yield() or vim.NIL
end

-- More than a line would stop the user's typing with "Press ENTER". So good news is cut, and bad news waits.
local function show_message(_, params)
  local level = ({ vim.log.levels.ERROR, vim.log.levels.WARN })[params.type]
  local text = "skyd: " .. params.message
  local is_typing = vim.fn.mode():match("^[iR]")
  if vim.fn.strchars(text) > vim.v.echospace and (is_typing or not level) then
    if level then
      local again = vim.schedule_wrap(function()
        show_message(nil, params)
      end)
      vim.api.nvim_create_autocmd("InsertLeave", { once = true, callback = again })
    end
    text = vim.fn.strcharpart(text, 0, vim.v.echospace - 1) .. "…"
  end
  vim.notify(text, level or vim.log.levels.INFO)
end

---@param options? { cmd?: string[], settings?: table<string, any> }
function M.setup(options)
  options = options or {}
  M.cmd = options.cmd or { "skyd", "lsp" }
  if vim.fn.has("nvim-0.11") == 0 or vim.fn.executable(M.cmd[1]) == 0 then
    return -- `run` says why, when the user asks for something
  end
  vim.lsp.config("skyd", {
    cmd = M.cmd,
    filetypes = { "python" },
    settings = { skyd = options.settings or vim.empty_dict() },
    capabilities = {
      experimental = { skydState = true, skydGuardsSettings = true, skydAsksForCalls = true },
      textDocument = { hover = { contentFormat = { "plaintext" } } }, -- Neovim shows Markdown's escapes
    },
    on_exit = vim.schedule_wrap(display.clear),
    handlers = {
      ["skyd/state"] = function(_, state)
        display.show(state)
      end,
      ["skyd/askForCall"] = ask_for_call,
      ["workspace/applyEdit"] = apply_edit,
      ["window/showDocument"] = show_preview,
      ["window/showMessage"] = show_message,
    },
  })
  vim.lsp.enable("skyd")
end

local function why_not_attached()
  if not M.cmd then
    return 'Call require("skyd").setup() in your config.'
  elseif vim.fn.has("nvim-0.11") == 0 then
    return "This plugin needs Neovim 0.11 or later."
  elseif vim.fn.executable(M.cmd[1]) == 0 then
    return ("Cannot find %s. Install skyd, or give its path as `cmd` in setup()."):format(M.cmd[1])
  elseif vim.bo.filetype ~= "python" then
    return "This is not a Python buffer."
  end
  return "The server has not started. See :checkhealth vim.lsp"
end

local function client()
  return vim.lsp.get_clients({ bufnr = 0, name = "skyd" })[1]
end

---Run `skyd.NAME` on the function at the cursor.
function M.run(name, argument)
  leave_preview()
  local is_starting = vim.bo.filetype == "python" and M.cmd and vim.fn.executable(M.cmd[1]) == 1
  if not vim.wait(is_starting and 10000 or 0, client) then
    return vim.notify("skyd: " .. why_not_attached(), vim.log.levels.ERROR)
  end
  local here = { uri = vim.uri_from_bufnr(0), line = vim.fn.line(".") - 1 }
  local arguments = { vim.tbl_extend("force", here, argument or {}) }
  client():exec_cmd({ title = name, command = "skyd." .. name, arguments = arguments }, { bufnr = 0 })
end

---The ids of the faster candidates for the function at the cursor.
function M.candidates()
  local line = vim.fn.line(".") - 1
  for _, search in ipairs(display.searches(vim.api.nvim_get_current_buf())) do
    if search.first <= line and line <= search.last then
      return vim.tbl_map(function(each)
        return each.id
      end, search.candidates)
    end
  end
  return {}
end

return M
