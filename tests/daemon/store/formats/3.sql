BEGIN TRANSACTION;
CREATE TABLE events (
        search INTEGER NOT NULL REFERENCES searches,
        seq INTEGER NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (search, seq)
    ) WITHOUT ROWID;
INSERT INTO "events" VALUES(1,1,'{"type":"started","problem":{"kind":"function","name":"unique","path":"/project/slow.py","metric":"speedup","higherIsBetter":true,"sandbox":"bubblewrap","files":{},"language":"python","suffix":".py","noise":{"replicates":1,"minImprovement":0,"noiseK":0},"holdout":false,"passed":[],"calledBack":false,"occurrence":0,"onDisk":"5eef8d1140d96efb170e205d5c09ea7ed97f97af00c7ed030d30aff71d3f2c92"},"spec":{"budget":{"evaluations":2,"seconds":null,"tokens":null,"costUsd":null,"patience":null,"iterations":null},"models":[{"name":"scripted","apiBase":"http://127.0.0.1:34421/v1","weight":1.0,"keyVariable":null,"temperature":0.7,"topP":null,"maxTokens":null,"reasoningEffort":null,"timeout":600.0,"retries":3}],"search":"greedy","options":{},"policy":"daemon","parallel":1,"seed":0,"systemPrompt":null,"edits":false,"learning":false,"name":null,"tags":[],"outputDir":null},"definition":"7019df75bb95ffd3ab1cd3b6cf9355c4b03b06668c12f9827c1eafeb7edf4f97","cards":[],"reference":null,"ref":"20261225-225847-unique/unique","seq":1,"time":1798239527.7371268,"clock":0.0}');
INSERT INTO "events" VALUES(1,2,'{"type":"candidateWritten","attempt":0,"candidateId":"c000","source":"5eef8d1140d96efb170e205d5c09ea7ed97f97af00c7ed030d30aff71d3f2c92","fingerprint":"860c5cc4a4349d383d67e6f10a0efd8b50c68495e61edfbdce3cd343400a146e","summary":"","parameters":{},"ref":"20261225-225847-unique/unique","seq":2,"time":1798239527.7371268,"clock":0.0}');
INSERT INTO "events" VALUES(1,3,'{"type":"candidateScored","candidateId":"c000","evaluation":{"status":"passing","score":1.0,"margin":0.0,"error":null,"judgement":null,"metrics":{},"replicates":[],"artifacts":null,"seconds":0.0},"ref":"20261225-225847-unique/unique","seq":3,"time":1798239527.7371268,"clock":0.0}');
INSERT INTO "events" VALUES(1,4,'{"type":"stateChanged","state":"running","reason":"searching","driven":true,"cause":null,"ref":"20261225-225847-unique/unique","seq":4,"time":1798239527.7770352,"clock":0.0}');
INSERT INTO "events" VALUES(1,5,'{"type":"attemptStarted","attempt":1,"action":{"operator":"draft","targetId":null,"inspirationIds":[],"source":null,"params":null},"byHand":false,"ref":"20261225-225847-unique/unique","seq":5,"time":1798239527.778632,"clock":0.0}');
INSERT INTO "events" VALUES(1,6,'{"type":"agentAnswered","attempt":1,"model":"scripted","usage":{"tokens":100,"costUsd":null,"seconds":0.879792448000444},"prompt":"8a8e7e01c9e4620f538b84b755ac6212dd3a284fa0be139a582fefbf22713e47","reply":"ee49912014c657dd0fea1e4f78a6e41948ec9a25f1257dbdb26d54bb1d4d8905","ref":"20261225-225847-unique/unique","seq":6,"time":1798239528.6662426,"clock":0.8876100059997043}');
INSERT INTO "events" VALUES(1,7,'{"type":"candidateWritten","attempt":1,"candidateId":"c001","source":"28ecea1fdccb65a61e81d8a48a9a50395a89455cc9ae48846b70f0302165c9c2","fingerprint":"013129271d535bf60452e33ff7c7376af61e3085866424e2621e6bd93e6ad199","summary":"","parameters":{},"ref":"20261225-225847-unique/unique","seq":7,"time":1798239528.6772242,"clock":0.8985987509995539}');
INSERT INTO "events" VALUES(1,8,'{"type":"candidateScored","candidateId":"c001","evaluation":{"status":"failing","score":null,"margin":0.0,"error":"On unique([1, 0]) the original returns [1, 0], but the rewrite returns [0, 1].","judgement":{"verdict":"different","speedup":null,"timing":null,"counterexample":{"call":"unique([1, 0])","original":"returns [1, 0]","candidate":"returns [0, 1]"},"error":null,"inputs":154,"heldOut":153,"origins":["type annotations"],"notes":[],"originalLines":6,"candidateLines":2},"metrics":{},"replicates":[],"artifacts":null,"seconds":0.0},"ref":"20261225-225847-unique/unique","seq":8,"time":1798239528.8481162,"clock":1.0694941429992468}');
INSERT INTO "events" VALUES(1,9,'{"type":"attemptEnded","attempt":1,"kind":"evaluated","reason":null,"exhausted":false,"ref":"20261225-225847-unique/unique","seq":9,"time":1798239528.8481162,"clock":1.0694941429992468}');
INSERT INTO "events" VALUES(1,10,'{"type":"attemptStarted","attempt":2,"action":{"operator":"debug","targetId":"c001","inspirationIds":[],"source":null,"params":null},"byHand":false,"ref":"20261225-225847-unique/unique","seq":10,"time":1798239528.849703,"clock":1.0694941429992468}');
INSERT INTO "events" VALUES(1,11,'{"type":"agentAnswered","attempt":2,"model":"scripted","usage":{"tokens":100,"costUsd":null,"seconds":0.013331236999874818},"prompt":"c5e93925ba2415551f4030860f133a15757048b0d2aeae2cd632bb04110bbce3","reply":"4366d4b764ff936d7d6a21005a92e0660749d2c5daa718331b2ad2b3343e23e4","ref":"20261225-225847-unique/unique","seq":11,"time":1798239528.866024,"clock":1.0858150669992028}');
INSERT INTO "events" VALUES(1,12,'{"type":"candidateWritten","attempt":2,"candidateId":"c002","source":"26c38a5a5786f190616a92696386ecf3a101ea0c40bdba3a48d6b5d2d12b5d46","fingerprint":"280a3bc7149e0c54abbddeef3dee34b85bb2c650534b57c1a223162c86a365cc","summary":"","parameters":{},"ref":"20261225-225847-unique/unique","seq":12,"time":1798239528.8765748,"clock":1.0963695379996352}');
INSERT INTO "events" VALUES(1,13,'{"type":"candidateScored","candidateId":"c002","evaluation":{"status":"passing","score":46.657367080092364,"margin":12.695038477329987,"error":null,"judgement":{"verdict":"faster","speedup":46.657367080092364,"timing":{"low":33.962328602762376,"high":64.09778105348832,"originalSeconds":0.009656255261528,"candidateSeconds":0.00020696099814102267,"rounds":5,"workload":"inputs of size 2,048"},"counterexample":null,"error":null,"inputs":221,"heldOut":220,"origins":["type annotations","the timed calls"],"notes":[],"originalLines":6,"candidateLines":2},"metrics":{},"replicates":[],"artifacts":null,"seconds":0.0},"ref":"20261225-225847-unique/unique","seq":13,"time":1798239529.2935398,"clock":1.5133391809995373}');
INSERT INTO "events" VALUES(1,14,'{"type":"attemptEnded","attempt":2,"kind":"evaluated","reason":null,"exhausted":false,"ref":"20261225-225847-unique/unique","seq":14,"time":1798239529.2935398,"clock":1.5133391809995373}');
INSERT INTO "events" VALUES(1,15,'{"type":"stateChanged","state":"done","reason":"the budget of 2 evaluations is spent","driven":false,"cause":null,"ref":"20261225-225847-unique/unique","seq":15,"time":1798239529.322586,"clock":1.5133391809995373}');
INSERT INTO "events" VALUES(1,16,'{"type":"steered","text":"no numpy","calls":["unique([2, 2])"],"ref":"20261225-225847-unique/unique","seq":16,"time":1798269503.0366864,"clock":1.5133391809995373}');
INSERT INTO "events" VALUES(1,17,'{"type":"stateChanged","state":"done","reason":"the budget of 2 evaluations is spent","driven":false,"cause":null,"ref":"20261225-225847-unique/unique","seq":17,"time":1798269503.0366864,"clock":1.5133391809995373}');
INSERT INTO "events" VALUES(1,18,'{"type":"candidateRejudged","candidateId":"c002","evaluation":{"status":"passing","score":50.93910402381335,"margin":18.46904138596212,"error":null,"judgement":{"verdict":"faster","speedup":50.93910402381335,"timing":{"low":32.47006263785123,"high":79.91337582835637,"originalSeconds":0.011629865327531215,"candidateSeconds":0.00022830918506329439,"rounds":5,"workload":"inputs of size 2,048"},"counterexample":null,"error":null,"inputs":313,"heldOut":312,"origins":["--call","variations of the examples","type annotations","the timed calls"],"notes":[],"originalLines":6,"candidateLines":2,"addedCalls":1},"metrics":{},"replicates":[],"artifacts":null,"seconds":0.0},"ref":"20261225-225847-unique/unique","seq":18,"time":1798269505.0206146,"clock":1.5133391809995373}');
INSERT INTO "events" VALUES(1,19,'{"type":"stateChanged","state":"done","reason":"the budget of 2 evaluations is spent","driven":false,"cause":null,"ref":"20261225-225847-unique/unique","seq":19,"time":1798269505.0206146,"clock":1.5133391809995373}');
INSERT INTO "events" VALUES(1,20,'{"type":"dismissed","accepted":"c002","ref":"20261225-225847-unique/unique","seq":20,"time":1798269505.0507011,"clock":1.5133391809995373}');
INSERT INTO "events" VALUES(1,21,'{"type":"stateChanged","state":"done","reason":"the budget of 2 evaluations is spent","driven":false,"cause":null,"ref":"20261225-225847-unique/unique","seq":21,"time":1798269505.0507011,"clock":1.5133391809995373}');
INSERT INTO "events" VALUES(1,22,'{"type":"staleChanged","reason":"unique has changed in slow.py","ref":"20261225-225847-unique/unique","seq":22,"time":1798269505.0562139,"clock":1.5133391809995373}');
INSERT INTO "events" VALUES(1,23,'{"type":"stateChanged","state":"done","reason":"the budget of 2 evaluations is spent","driven":false,"cause":null,"ref":"20261225-225847-unique/unique","seq":23,"time":1798269505.0562139,"clock":1.5133391809995373}');
INSERT INTO "events" VALUES(2,1,'{"type":"started","problem":{"kind":"evaluator","name":"project","path":"/project/evaluator.py","metric":"combined_score","higherIsBetter":true,"sandbox":"bubblewrap","files":{"/project/evaluator.py":"6e59d0b1d9b2cff5af7a5704286a27f095d95b8a7649d3ae5e36dbf9a3c75bce"},"language":"python","suffix":".py","noise":{"replicates":1,"minImprovement":0,"noiseK":0},"holdout":false,"passed":[],"calledBack":false,"occurrence":0,"onDisk":null},"spec":{"budget":{"evaluations":3,"seconds":null,"tokens":null,"costUsd":null,"patience":null,"iterations":null},"models":[{"name":"scripted","apiBase":"http://127.0.0.1:36997/v1","weight":1,"keyVariable":null,"temperature":0.7,"topP":null,"maxTokens":null,"reasoningEffort":null,"timeout":600,"retries":3},{"name":"other","apiBase":"http://127.0.0.1:36997/v1","weight":1,"keyVariable":null,"temperature":0.7,"topP":null,"maxTokens":null,"reasoningEffort":null,"timeout":600,"retries":3}],"search":"evox","options":{},"policy":"daemon","parallel":1,"seed":0,"systemPrompt":null,"edits":false,"learning":false,"name":null,"tags":[],"outputDir":null,"selector":"daemon","agentic":{"root":"/project","maxSteps":5},"bandit":true,"command":null},"definition":"fabe691ba0b4f3c32ebf93e490de56e1043f7335a30d9bdcaf08aa5a194e7451","cards":[],"reference":null,"ref":"20261226-163600-project/project","seq":1,"time":1798302960.47322,"clock":0.0}');
INSERT INTO "events" VALUES(2,2,'{"type":"candidateWritten","attempt":0,"candidateId":"c000","source":"ab04522e7f2083f02ee974b66591069c113757ce3c7b56e53155b7cd6abf9ac9","fingerprint":"ab04522e7f2083f02ee974b66591069c113757ce3c7b56e53155b7cd6abf9ac9","summary":"","parameters":{},"ref":"20261226-163600-project/project","seq":2,"time":1798302960.47322,"clock":0.0}');
INSERT INTO "events" VALUES(2,3,'{"type":"candidateScored","candidateId":"c000","evaluation":{"status":"passing","score":1.0,"margin":0.0,"error":null,"judgement":null,"metrics":{"combined_score":1},"replicates":[1.0],"artifacts":null,"seconds":0.009239430999969045},"ref":"20261226-163600-project/project","seq":3,"time":1798302960.47322,"clock":0.0}');
INSERT INTO "events" VALUES(2,4,'{"type":"stateChanged","state":"running","reason":"searching","driven":true,"cause":null,"ref":"20261226-163600-project/project","seq":4,"time":1798302960.4774156,"clock":0.0}');
INSERT INTO "events" VALUES(2,5,'{"type":"attemptStarted","attempt":1,"action":{"operator":"advise","targetId":"c000","inspirationIds":[],"source":null,"params":null,"stance":null,"instruction":null,"recalledIds":[],"island":null,"topic":"stances"},"byHand":false,"model":null,"ref":"20261226-163600-project/project","seq":5,"time":1798302960.4784687,"clock":0.0}');
INSERT INTO "events" VALUES(2,6,'{"type":"agentAnswered","attempt":1,"model":"scripted","usage":{"tokens":100,"costUsd":null,"seconds":0.8955555709999317},"prompt":"3f3839f93cef0afe9316397e99aa49a7083a63baf75dc59984b9a693558ea31e","reply":"c0d8766229f2341c30f456e564a49e5cb296271d1a18b7ae59fced2e054df48e","looked":[],"ref":"20261226-163600-project/project","seq":6,"time":1798302961.378526,"clock":0.900055077000161}');
INSERT INTO "events" VALUES(2,7,'{"type":"advised","attempt":1,"topic":"stances","texts":["5ca7585e3be9b68adf6a3de59766022c31ae372f9623c58af5087a156cc66357","776ea20fdb4d0e025d3561ffdfbbd85d6f5527db5572b93a6daa78717eff34b0"],"ref":"20261226-163600-project/project","seq":7,"time":1798302961.3802104,"clock":0.9017458960001932}');
INSERT INTO "events" VALUES(2,8,'{"type":"attemptEnded","attempt":1,"kind":"advised","reason":null,"exhausted":false,"ref":"20261226-163600-project/project","seq":8,"time":1798302961.3802104,"clock":0.9017458960001932}');
INSERT INTO "events" VALUES(2,9,'{"type":"attemptStarted","attempt":2,"action":{"operator":"improve","targetId":"c000","inspirationIds":[],"source":null,"params":null,"stance":null,"instruction":null,"recalledIds":[],"island":null,"topic":null},"byHand":false,"model":"scripted","ref":"20261226-163600-project/project","seq":9,"time":1798302961.3822024,"clock":0.9017458960001932}');
INSERT INTO "events" VALUES(2,10,'{"type":"agentAnswered","attempt":2,"model":"scripted","usage":{"tokens":100,"costUsd":null,"seconds":0.015621897000073659},"prompt":"15e9745da8328a3b390fd79def69658d0e711979720e2becbc634d653c605f50","reply":"191d993f9243ba8eeee698ab0fa1916ce5ab6034d1325d514932a25f1aa73b92","looked":["list_files {}"],"ref":"20261226-163600-project/project","seq":10,"time":1798302961.3997395,"clock":0.91928312500022}');
INSERT INTO "events" VALUES(2,11,'{"type":"agentAnswered","attempt":2,"model":"scripted","usage":{"tokens":100,"costUsd":null,"seconds":0.014977706000081525},"prompt":"b7a1737e056ba023f4115d9b63600ff1661a35ec240eae486149c2edeb9d1686","reply":"30385cb3b81381b1d9705cb2dc71ecb5835eabf8ad9ce0fc5ccafbf19610e93c","looked":[],"ref":"20261226-163600-project/project","seq":11,"time":1798302961.4180021,"clock":0.9375476480001907}');
INSERT INTO "events" VALUES(2,12,'{"type":"candidateWritten","attempt":2,"candidateId":"c001","source":"30385cb3b81381b1d9705cb2dc71ecb5835eabf8ad9ce0fc5ccafbf19610e93c","fingerprint":"30385cb3b81381b1d9705cb2dc71ecb5835eabf8ad9ce0fc5ccafbf19610e93c","summary":"","parameters":{},"ref":"20261226-163600-project/project","seq":12,"time":1798302961.4194713,"clock":0.9390233080002872}');
INSERT INTO "events" VALUES(2,13,'{"type":"candidateScored","candidateId":"c001","evaluation":{"status":"passing","score":0.5,"margin":0.0,"error":null,"judgement":null,"metrics":{"combined_score":0.5},"replicates":[0.5],"artifacts":null,"seconds":0.01986659499993948},"ref":"20261226-163600-project/project","seq":13,"time":1798302961.441095,"clock":0.9606507260002672}');
INSERT INTO "events" VALUES(2,14,'{"type":"attemptEnded","attempt":2,"kind":"evaluated","reason":null,"exhausted":false,"ref":"20261226-163600-project/project","seq":14,"time":1798302961.441095,"clock":0.9606507260002672}');
INSERT INTO "events" VALUES(2,15,'{"type":"attemptStarted","attempt":3,"action":{"operator":"advise","targetId":"c000","inspirationIds":[],"source":null,"params":null,"stance":null,"instruction":null,"recalledIds":[],"island":null,"topic":"strategy"},"byHand":false,"model":null,"ref":"20261226-163600-project/project","seq":15,"time":1798302961.4430382,"clock":0.9606507260002672}');
INSERT INTO "events" VALUES(2,16,'{"type":"agentAnswered","attempt":3,"model":"scripted","usage":{"tokens":100,"costUsd":null,"seconds":0.01321919700012586},"prompt":"79e20e236cb1a1ea67b5549ecc52a06baa43d108353eb2a6ff87cc6e6f4fdf5f","reply":"a51a0df17dee78b96775b5be7bf026b6b3e4049cff0c750956cc2c54e9906e94","looked":[],"ref":"20261226-163600-project/project","seq":16,"time":1798302961.4585822,"clock":0.9761954130003687}');
INSERT INTO "events" VALUES(2,17,'{"type":"advised","attempt":3,"topic":"strategy","texts":["3348789a1dcf9548bbe0c719a9cb63cc6831977dee8585e86ed02d7c5b94ba99"],"ref":"20261226-163600-project/project","seq":17,"time":1798302961.7062416,"clock":1.2238573730003282}');
INSERT INTO "events" VALUES(2,18,'{"type":"attemptEnded","attempt":3,"kind":"advised","reason":null,"exhausted":false,"ref":"20261226-163600-project/project","seq":18,"time":1798302961.7062416,"clock":1.2238573730003282}');
INSERT INTO "events" VALUES(2,19,'{"type":"attemptStarted","attempt":4,"action":{"operator":"improve","targetId":"c001","inspirationIds":["c000"],"source":null,"params":null,"stance":null,"instruction":null,"recalledIds":[],"island":null,"topic":null},"byHand":false,"model":"other","ref":"20261226-163600-project/project","seq":19,"time":1798302961.8449469,"clock":1.2238573730003282}');
INSERT INTO "events" VALUES(2,20,'{"type":"agentAnswered","attempt":4,"model":"other","usage":{"tokens":100,"costUsd":null,"seconds":0.015430026999865731},"prompt":"3a4795d6fb7af58fd32e4c1a71c115961e010dacaf3666a06995d96dfc3b1cd5","reply":"bb3962795fc5e692f3f705a84c28e7d5385411f47fc283898c0b62bc2ae50bb2","looked":[],"ref":"20261226-163600-project/project","seq":20,"time":1798302961.8626304,"clock":1.241542025000399}');
INSERT INTO "events" VALUES(2,21,'{"type":"candidateWritten","attempt":4,"candidateId":"c002","source":"bb3962795fc5e692f3f705a84c28e7d5385411f47fc283898c0b62bc2ae50bb2","fingerprint":"bb3962795fc5e692f3f705a84c28e7d5385411f47fc283898c0b62bc2ae50bb2","summary":"","parameters":{},"ref":"20261226-163600-project/project","seq":21,"time":1798302961.8648243,"clock":1.2437393350003276}');
INSERT INTO "events" VALUES(2,22,'{"type":"candidateScored","candidateId":"c002","evaluation":{"status":"passing","score":500.0,"margin":0.0,"error":null,"judgement":null,"metrics":{"combined_score":500},"replicates":[500.0],"artifacts":null,"seconds":0.008445357000027798},"ref":"20261226-163600-project/project","seq":22,"time":1798302961.8747497,"clock":1.253666821000479}');
INSERT INTO "events" VALUES(2,23,'{"type":"attemptEnded","attempt":4,"kind":"evaluated","reason":null,"exhausted":false,"ref":"20261226-163600-project/project","seq":23,"time":1798302961.8747497,"clock":1.253666821000479}');
INSERT INTO "events" VALUES(2,24,'{"type":"adviceWithdrawn","text":"3348789a1dcf9548bbe0c719a9cb63cc6831977dee8585e86ed02d7c5b94ba99","reason":"The strategy failed: ZeroDivisionError: division by zero, on line 8.","ref":"20261226-163600-project/project","seq":24,"time":1798302961.893774,"clock":1.253666821000479}');
INSERT INTO "events" VALUES(2,25,'{"type":"attemptStarted","attempt":5,"action":{"operator":"improve","targetId":"c000","inspirationIds":["c002","c001"],"source":null,"params":null,"stance":null,"instruction":null,"recalledIds":[],"island":null,"topic":null},"byHand":false,"model":"other","ref":"20261226-163600-project/project","seq":25,"time":1798302961.893774,"clock":1.253666821000479}');
INSERT INTO "events" VALUES(2,26,'{"type":"agentAnswered","attempt":5,"model":"other","usage":{"tokens":100,"costUsd":null,"seconds":0.011910794000186797},"prompt":"b3fcbcdebc5f999d9a2119aaa49e90590aa3415b14da1efde102acdc1a4d96b5","reply":"a719e2482b659955af21c3bf6a6ca0543b81b1abd30958071e6f8be6ce31a370","looked":[],"ref":"20261226-163600-project/project","seq":26,"time":1798302961.9082623,"clock":1.2681562520006082}');
INSERT INTO "events" VALUES(2,27,'{"type":"candidateWritten","attempt":5,"candidateId":"c003","source":"a719e2482b659955af21c3bf6a6ca0543b81b1abd30958071e6f8be6ce31a370","fingerprint":"a719e2482b659955af21c3bf6a6ca0543b81b1abd30958071e6f8be6ce31a370","summary":"","parameters":{},"ref":"20261226-163600-project/project","seq":27,"time":1798302961.9098544,"clock":1.269750658000703}');
INSERT INTO "events" VALUES(2,28,'{"type":"candidateScored","candidateId":"c003","evaluation":{"status":"passing","score":600.0,"margin":0.0,"error":null,"judgement":null,"metrics":{"combined_score":600},"replicates":[600.0],"artifacts":null,"seconds":0.009141180000142413},"ref":"20261226-163600-project/project","seq":28,"time":1798302961.9204636,"clock":1.2803604370008088}');
INSERT INTO "events" VALUES(2,29,'{"type":"attemptEnded","attempt":5,"kind":"evaluated","reason":null,"exhausted":false,"ref":"20261226-163600-project/project","seq":29,"time":1798302961.9204636,"clock":1.2803604370008088}');
INSERT INTO "events" VALUES(2,30,'{"type":"stateChanged","state":"done","reason":"the budget of 3 evaluations is spent","driven":false,"cause":null,"ref":"20261226-163600-project/project","seq":30,"time":1798302961.9334965,"clock":1.2803604370008088}');
CREATE TABLE lessons (
        search INTEGER NOT NULL UNIQUE REFERENCES searches,
        scope TEXT NOT NULL,
        card TEXT NOT NULL,
        winner TEXT NOT NULL
    );
CREATE TABLE searches (
        id INTEGER PRIMARY KEY,
        ref TEXT NOT NULL UNIQUE,
        active REAL NOT NULL,
        settled INTEGER NOT NULL
    , file TEXT);
INSERT INTO "searches" VALUES(1,'20261225-225847-unique/unique',1.7982395293225860596e+09,1,'/project/slow.py');
INSERT INTO "searches" VALUES(2,'20261226-163600-project/project',1.79830296193349647524e+09,1,NULL);
CREATE TABLE texts (hash TEXT PRIMARY KEY, body TEXT NOT NULL);
INSERT INTO "texts" VALUES('7019df75bb95ffd3ab1cd3b6cf9355c4b03b06668c12f9827c1eafeb7edf4f97','{"kind":"function","path":"/project/slow.py","text":"def unique(items: list[int]) -> list[int]:\n    kept = []\n    for item in items:\n        if item not in kept:\n            kept.append(item)\n    return kept\n","python":"/usr/bin/python3","name":"unique","line":null,"calls":[],"sandbox":"strict"}');
INSERT INTO "texts" VALUES('5eef8d1140d96efb170e205d5c09ea7ed97f97af00c7ed030d30aff71d3f2c92','def unique(items: list[int]) -> list[int]:
    kept = []
    for item in items:
        if item not in kept:
            kept.append(item)
    return kept
');
INSERT INTO "texts" VALUES('8a8e7e01c9e4620f538b84b755ac6212dd3a284fa0be139a582fefbf22713e47','Rewrite the Python function `unique` so that it runs faster on large inputs. Use a better algorithm or data structure. It must keep its signature, and return and raise exactly what it does now.
```python
def unique(items: list[int]) -> list[int]:
    kept = []
    for item in items:
        if item not in kept:
            kept.append(item)
    return kept
```

Reply with the whole new function, and any imports that it needs, in one code block.');
INSERT INTO "texts" VALUES('ee49912014c657dd0fea1e4f78a6e41948ec9a25f1257dbdb26d54bb1d4d8905','```python
def unique(items: list[int]) -> list[int]:
    return sorted(set(items))
```');
INSERT INTO "texts" VALUES('28ecea1fdccb65a61e81d8a48a9a50395a89455cc9ae48846b70f0302165c9c2','def unique(items: list[int]) -> list[int]:
    return sorted(set(items))
');
INSERT INTO "texts" VALUES('c5e93925ba2415551f4030860f133a15757048b0d2aeae2cd632bb04110bbce3','The original Python function `unique` is correct but slow:
```python
def unique(items: list[int]) -> list[int]:
    kept = []
    for item in items:
        if item not in kept:
            kept.append(item)
    return kept
```

This rewrite is meant to be faster, but it is wrong:
```python
def unique(items: list[int]) -> list[int]:
    return sorted(set(items))
```

On unique([1, 0]) the original returns [1, 0], but the rewrite returns [0, 1].

Fix the rewrite, so that it is fast and behaves exactly as the original does. Reply with the whole function, and any imports that it needs, in one code block.');
INSERT INTO "texts" VALUES('4366d4b764ff936d7d6a21005a92e0660749d2c5daa718331b2ad2b3343e23e4','```python
def unique(items: list[int]) -> list[int]:
    return list(dict.fromkeys(items))
```');
INSERT INTO "texts" VALUES('26c38a5a5786f190616a92696386ecf3a101ea0c40bdba3a48d6b5d2d12b5d46','def unique(items: list[int]) -> list[int]:
    return list(dict.fromkeys(items))
');
INSERT INTO "texts" VALUES('fabe691ba0b4f3c32ebf93e490de56e1043f7335a30d9bdcaf08aa5a194e7451','{"kind":"evaluator","path":"/project/evaluator.py","cascade":[0.3,0.6],"host":{"python":null,"folder":null,"sysPath":[],"sandbox":"standard","allowWrite":[],"passed":[]},"seed":"RESULT = {''combined_score'': 1}\n","suffix":".py","language":null,"description":"","timeout":360,"maxLength":60000,"noise":null,"slots":null}');
INSERT INTO "texts" VALUES('ab04522e7f2083f02ee974b66591069c113757ce3c7b56e53155b7cd6abf9ac9','RESULT = {''combined_score'': 1}
');
INSERT INTO "texts" VALUES('3f3839f93cef0afe9316397e99aa49a7083a63baf75dc59984b9a693558ea31e','A search is looking for a python program whose combined_score is as high as possible.

This code scores each program:
```python
import runpy

def evaluate(path):
    return runpy.run_path(path)["RESULT"]
```

The best so far, c000 scored 1:
```python
RESULT = {''combined_score'': 1}
```

Write two short instructions for whoever writes the next attempt, each specific to this problem. "diverge" names approaches of quite another kind that are worth trying. "refine" says which details of an approach are worth polishing. Reply with {"diverge": "...", "refine": "..."} as JSON in one code block.');
INSERT INTO "texts" VALUES('c0d8766229f2341c30f456e564a49e5cb296271d1a18b7ae59fced2e054df48e','{"diverge": "Go far.", "refine": "Stay near."}');
INSERT INTO "texts" VALUES('5ca7585e3be9b68adf6a3de59766022c31ae372f9623c58af5087a156cc66357','Go far.');
INSERT INTO "texts" VALUES('776ea20fdb4d0e025d3561ffdfbbd85d6f5527db5572b93a6daa78717eff34b0','Stay near.');
INSERT INTO "texts" VALUES('15e9745da8328a3b390fd79def69658d0e711979720e2becbc634d653c605f50','The goal is a python program whose combined_score is as high as possible.

The current program, c000 scored 1:
```python
RESULT = {''combined_score'': 1}
```

Change the current program so that it scores better.

Before you answer, you may use the tools to read and search the project, in 5 replies at most.

Say in one line what you did, then give the whole program in one code block.');
INSERT INTO "texts" VALUES('191d993f9243ba8eeee698ab0fa1916ce5ab6034d1325d514932a25f1aa73b92','list_files {}');
INSERT INTO "texts" VALUES('b7a1737e056ba023f4115d9b63600ff1661a35ec240eae486149c2edeb9d1686','The goal is a python program whose combined_score is as high as possible.

The current program, c000 scored 1:
```python
RESULT = {''combined_score'': 1}
```

Change the current program so that it scores better.

Before you answer, you may use the tools to read and search the project, in 5 replies at most.

Say in one line what you did, then give the whole program in one code block.

[list_files {}]
evaluator.py
');
INSERT INTO "texts" VALUES('30385cb3b81381b1d9705cb2dc71ecb5835eabf8ad9ce0fc5ccafbf19610e93c','RESULT = {''combined_score'': 0.5}
');
INSERT INTO "texts" VALUES('79e20e236cb1a1ea67b5549ecc52a06baa43d108353eb2a6ff87cc6e6f4fdf5f','A search is looking for a python program whose combined_score is as high as possible.

A strategy picks the program that the next attempt starts from, and it has stopped paying. A strategy is a Python class `Strategy` that uses the standard library alone, with two methods.
- `add(program)` is told of each program in turn. A program is a named tuple with `id`, `score` (higher is better; it may be 0 or negative), `metrics` (a read-only mapping, whose values may be text), `parent_id`, `label`, `iteration` and `length`.
- `sample(k)` returns `(parent, label, context)`: a program to start from; None, "diverge" to ask for a new approach, or "refine" to ask for a small change; and a list of at most k other programs to show. There may be only one program. What `sample` changes is forgotten, so keep count in `add`.

The population now: 2 programs with 2 distinct scores: best 1, median 0.75, worst 0.5. The last 2 came from 1 parents. 33% of the budget is left.

The strategy to rewrite. It was worth 0 over 1 tries. Before it: 1 programs with 1 distinct scores: best 1, median 1, worst 1. The last 1 came from 0 parents. After it: 2 programs with 2 distinct scores: best 1, median 0.75, worst 0.5. The last 2 came from 1 parents.
```python
import random


class Strategy:
    def __init__(self):
        self.programs = []

    def add(self, program):
        self.programs.append(program)

    def sample(self, k):
        parent = random.choice(self.programs)
        others = [each for each in self.programs if each.id != parent.id]
        return parent, None, random.sample(others, min(k, len(others)))
```

Write a better strategy for this population and the budget that is left. Reply with the whole class, and its imports, in one code block.');
INSERT INTO "texts" VALUES('a51a0df17dee78b96775b5be7bf026b6b3e4049cff0c750956cc2c54e9906e94','```python
import random  # 
class Strategy:
    def __init__(self):
        self.programs = []
    def add(self, program):
        self.programs.append(program)
    def sample(self, k):
        return self.programs[-1] if self.programs[-1].score < 100 else 1 / 0, None, self.programs[-k:]
```');
INSERT INTO "texts" VALUES('3348789a1dcf9548bbe0c719a9cb63cc6831977dee8585e86ed02d7c5b94ba99','import random  # 
class Strategy:
    def __init__(self):
        self.programs = []
    def add(self, program):
        self.programs.append(program)
    def sample(self, k):
        return self.programs[-1] if self.programs[-1].score < 100 else 1 / 0, None, self.programs[-k:]
');
INSERT INTO "texts" VALUES('3a4795d6fb7af58fd32e4c1a71c115961e010dacaf3666a06995d96dfc3b1cd5','The goal is a python program whose combined_score is as high as possible.

Other programs, to learn from:
c000 scored 1:
```python
RESULT = {''combined_score'': 1}
```

The latest attempts:
- improve: scored 0.5

The current program, c001 scored 0.5:
```python
RESULT = {''combined_score'': 0.5}
```

Change the current program so that it scores better.

Before you answer, you may use the tools to read and search the project, in 5 replies at most.

Say in one line what you did, then give the whole program in one code block.');
INSERT INTO "texts" VALUES('bb3962795fc5e692f3f705a84c28e7d5385411f47fc283898c0b62bc2ae50bb2','RESULT = {''combined_score'': 500}
');
INSERT INTO "texts" VALUES('b3fcbcdebc5f999d9a2119aaa49e90590aa3415b14da1efde102acdc1a4d96b5','The goal is a python program whose combined_score is as high as possible.

Other programs, to learn from:
c002 scored 500:
```python
RESULT = {''combined_score'': 500}
```
c001 scored 0.5:
```python
RESULT = {''combined_score'': 0.5}
```

The latest attempts:
- improve: scored 0.5
- improve: scored 500

The current program, c000 scored 1:
```python
RESULT = {''combined_score'': 1}
```

Change the current program so that it scores better.

Before you answer, you may use the tools to read and search the project, in 5 replies at most.

Say in one line what you did, then give the whole program in one code block.');
INSERT INTO "texts" VALUES('a719e2482b659955af21c3bf6a6ca0543b81b1abd30958071e6f8be6ce31a370','RESULT = {''combined_score'': 600}
');
CREATE INDEX searches_by_file ON searches (file);
COMMIT;
PRAGMA user_version = 3;
