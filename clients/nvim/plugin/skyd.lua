-- The commands. `require("skyd").setup()` attaches the language server that they talk to.

local function define(name, description, run, options)
  vim.api.nvim_create_user_command(name, run, vim.tbl_extend("force", { desc = description }, options or {}))
end

local function candidates()
  return require("skyd").candidates()
end

define("SkydProfile", "Find where the time of this file, or of this test, goes", function()
  require("skyd").run("profile", {})
end, {})
define("SkydEvolve", "Search for a faster version of this function, with an example call if given", function(given)
  require("skyd").run("evolve", { calls = given.args ~= "" and { given.args } or nil })
end, { nargs = "?" })

for name, description in pairs({
  Accept = "Put the candidate that is shown, or the one that is named, into the buffer",
  Next = "Show the next faster candidate, or the one that is named",
  Preview = "Open the diff and the evidence of the candidate that is shown, or of the one that is named",
}) do
  define("Skyd" .. name, description, function(given)
    require("skyd").run(name:lower(), { candidateId = given.fargs[1] })
  end, { nargs = "?", complete = candidates })
end

for name, description in pairs({
  Stop = "Stop the search on this function, keeping what it has found",
  Resume = "Carry on with the search on this function",
  Dismiss = "Stop and hide the search on this function",
}) do
  define("Skyd" .. name, description, function()
    require("skyd").run(name:lower())
  end)
end
