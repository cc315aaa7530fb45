-- From the cursor to accepted text with the plugin, as a user's config and keys would. Prints what it saw, as JSON.

local skyd, file, settings = arg[1], arg[2], vim.json.decode(arg[3])
local seen = { messages = {} }
vim.notify = function(message)
  table.insert(seen.messages, message)
end

local function text()
  return table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), "\n") .. "\n"
end

local function below()
  local shown = {}
  for _, mark in ipairs(vim.api.nvim_buf_get_extmarks(0, vim.api.nvim_create_namespace("skyd"), 0, -1, { details = true })) do
    for _, chunks in ipairs(mark[4].virt_lines) do
      local words = vim.iter(chunks):map(function(chunk)
        return chunk[1]
      end)
      table.insert(shown, mark[2] .. words:join(""))
    end
  end
  return table.concat(shown, "\n")
end

local function wait_for(pattern)
  local function everything()
    return below() .. table.concat(seen.messages, "\n")
  end
  assert(
    vim.wait(90000, function()
      return everything():find(pattern)
    end),
    ("never saw %s in:\n%s"):format(pattern, everything())
  )
  return below()
end

require("skyd").setup({ cmd = { "no-such-skyd", "lsp" } })
vim.cmd.edit(vim.fn.fnameescape(file))
vim.cmd.SkydEvolve()
vim.cmd.bwipeout()

require("skyd").setup({ cmd = { skyd, "lsp" }, settings = settings })
vim.cmd.edit(vim.fn.fnameescape(file))
vim.fn.search("kept.append")
seen.asked = {}
vim.ui.input = function(question, answer)
  table.insert(seen.asked, question.default)
  answer(#seen.asked == 1 and "uniqe([2, 1, 2])" or "unique([2, 1, 2])")
end
vim.cmd.SkydEvolve()
seen.first = wait_for("1 of 2")
vim.cmd("1s/unique/distinct/")
wait_for("renamed or removed")
vim.cmd.SkydStop()
vim.wait(90000, function()
  return below() == ""
end)
vim.cmd("silent undo")
wait_for("stopped")
vim.cmd.SkydNext()
seen.second = wait_for("2 of 2")
seen.completions = vim.fn.getcompletion("SkydAccept ", "cmdline")

vim.cmd.SkydPreview()
vim.wait(90000, function()
  return vim.fn.winnr("$") == 2
end)
seen.preview = vim.bo[vim.fn.winbufnr(1)].filetype
vim.cmd.wincmd("P")
vim.cmd.SkydNext()
wait_for("1 of 2")
vim.cmd.pclose()

-- Typing at once, so that the server hears of it only after it has sent its edit.
local handlers = vim.lsp.get_clients({ name = "skyd" })[1].handlers
local apply = handlers["workspace/applyEdit"]
handlers["workspace/applyEdit"] = function(...)
  handlers["workspace/applyEdit"] = apply
  vim.cmd("normal! ggO# typed")
  return apply(...)
end
vim.cmd.SkydAccept("c002")
wait_for("Accept again")
vim.cmd("let &undolevels = &undolevels")
vim.cmd.SkydAccept("c002")
wait_for("Accepted")
seen.accepted, seen.after = text(), below()
vim.cmd("silent undo")
seen.undone = text()
wait_for("SkydAccept")
io.stdout:write(vim.json.encode(seen))
