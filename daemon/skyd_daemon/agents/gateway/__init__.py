"""The gateway process, which calls models through litellm.

The daemon decides what to send and whether to try again. The gateway makes one call and reports what happened. The
records that pass between them are in `agents/gateway_api.py`, and the daemon imports nothing from this folder.

One request takes this path:

1. `agents/model.py` picks a model, renders the prompt and hides any secrets in it.
2. `agents/sending.py` reserves room under the search's caps, and runs the loop that sends and sends again.
3. `agents/request_settings.py` builds the parameters: the user's, less those that the server has refused.
4. `gateway/routes.py` resolves the model's name to a provider, a key and a price.
5. `gateway/providers.py` calls litellm, and turns its response into a `Completion`.
6. `gateway/failures.py` turns an error into a `Failure` instead. By its `FailureKind`, `sending.py` then lowers the
   reply limit, drops a parameter, waits (`agents/retries.py` says how long) or gives up.

To handle a provider's quirk, change the file that fits it:

    It words a known error in a new way, at the same status  gateway/error_texts.py: add a row to the table
    It uses an unusual status code, or needs a new remedy    gateway/failures.py
    Its model names, key variable or prices are special      gateway/routes.py
    It needs an extra field, or its response is unusual      gateway/providers.py
    A parameter depends on the prompt or on earlier calls    agents/request_settings.py
    It needs another reaction to a failure                   agents/sending.py, or agents/retries.py for the waits
    Its models format their replies oddly                    agents/replies.py

A server that refuses a parameter by name needs no change: the parameter is dropped after the first refusal.

To test a quirk, describe it in `tests/support/provider_rules.py`, or add its error message to a table in
`tests/daemon/agents/test_failures.py`.
"""
