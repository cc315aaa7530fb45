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
INSERT INTO "events" VALUES(2,1,'{"type":"started","problem":{"kind":"evaluator","name":"project","path":"/project/evaluator.py","metric":"combined_score","higherIsBetter":true,"sandbox":"bubblewrap","files":{"/project/evaluator.py":"b0a4b565f42d9eab0e90cc56713cdf3125e897c6d81395c682ac3e632cc5170a"},"language":"python","suffix":".py","noise":{"replicates":1,"minImprovement":0,"noiseK":0},"holdout":false,"passed":[],"calledBack":false,"occurrence":0,"onDisk":null},"spec":{"budget":{"evaluations":null,"seconds":null,"tokens":null,"costUsd":null,"patience":null,"iterations":2},"models":[],"search":"greedy","options":{},"policy":"daemon","parallel":1,"seed":0,"systemPrompt":null,"edits":true,"learning":false,"name":null,"tags":[],"outputDir":null},"definition":"7b8a86e0f4f4472d3de323d7b5cb3da0692a909dd45934660bc836dc5fc82e41","cards":[],"reference":null,"ref":"20261225-225849-project/project","seq":1,"time":1798239529.8052583,"clock":0.0}');
INSERT INTO "events" VALUES(2,2,'{"type":"candidateWritten","attempt":0,"candidateId":"c000","source":"28dfc1e8824969b0f4372f1c50ce362c8b8c8013a1d3aaa1cef61d0571dc557d","fingerprint":"28dfc1e8824969b0f4372f1c50ce362c8b8c8013a1d3aaa1cef61d0571dc557d","summary":"","parameters":{},"ref":"20261225-225849-project/project","seq":2,"time":1798239529.8052583,"clock":0.0}');
INSERT INTO "events" VALUES(2,3,'{"type":"candidateScored","candidateId":"c000","evaluation":{"status":"passing","score":-0.5,"margin":0.0,"error":null,"judgement":null,"metrics":{"combined_score":-0.5},"replicates":[-0.5],"artifacts":null,"seconds":0.013705911000215565},"ref":"20261225-225849-project/project","seq":3,"time":1798239529.8052583,"clock":0.0}');
INSERT INTO "events" VALUES(2,4,'{"type":"stateChanged","state":"running","reason":"searching","driven":true,"cause":null,"ref":"20261225-225849-project/project","seq":4,"time":1798239529.8107245,"clock":0.0}');
INSERT INTO "events" VALUES(2,5,'{"type":"attemptStarted","attempt":1,"action":{"operator":"draft","targetId":null,"inspirationIds":[],"source":null,"params":null},"byHand":false,"ref":"20261225-225849-project/project","seq":5,"time":1798239529.812022,"clock":0.0}');
INSERT INTO "events" VALUES(2,6,'{"type":"candidateWritten","attempt":1,"candidateId":"c001","source":"83421fa3c07008c8aea4acb877c0cffa61930117c5b4c034db300668ecdce5b9","fingerprint":"83421fa3c07008c8aea4acb877c0cffa61930117c5b4c034db300668ecdce5b9","summary":"X 1.5 → 2.55556","parameters":{"X":{"type":"float","default":2.55556,"low":1.5,"high":3.6111199999999997,"span":[4,11]}},"ref":"20261225-225849-project/project","seq":6,"time":1798239529.815109,"clock":0.003087189000325452}');
INSERT INTO "events" VALUES(2,7,'{"type":"candidateScored","candidateId":"c001","evaluation":{"status":"passing","score":-0.5555599999999998,"margin":0.0,"error":null,"judgement":null,"metrics":{"combined_score":-0.5555599999999998},"replicates":[-0.5555599999999998],"artifacts":null,"seconds":0.008441598999525013},"ref":"20261225-225849-project/project","seq":7,"time":1798239529.8271515,"clock":0.015131072999793105}');
INSERT INTO "events" VALUES(2,8,'{"type":"attemptEnded","attempt":1,"kind":"evaluated","reason":null,"exhausted":false,"ref":"20261225-225849-project/project","seq":8,"time":1798239529.8271515,"clock":0.015131072999793105}');
INSERT INTO "events" VALUES(2,9,'{"type":"attemptStarted","attempt":2,"action":{"operator":"draft","targetId":null,"inspirationIds":[],"source":null,"params":null},"byHand":false,"ref":"20261225-225849-project/project","seq":9,"time":1798239529.8286576,"clock":0.015131072999793105}');
INSERT INTO "events" VALUES(2,10,'{"type":"candidateWritten","attempt":2,"candidateId":"c002","source":"672f52c5c26979018ef9526d4ab31a4aab47da0d4e54d9456dccccd0d8091f7f","fingerprint":"672f52c5c26979018ef9526d4ab31a4aab47da0d4e54d9456dccccd0d8091f7f","summary":"X 1.5 → -0.368457","parameters":{"X":{"type":"float","default":-0.368457,"low":-2.236914,"high":1.5,"span":[4,13]}},"ref":"20261225-225849-project/project","seq":10,"time":1798239529.8318925,"clock":0.01836633899984008}');
INSERT INTO "events" VALUES(2,11,'{"type":"candidateScored","candidateId":"c002","evaluation":{"status":"passing","score":-2.368457,"margin":0.0,"error":null,"judgement":null,"metrics":{"combined_score":-2.368457},"replicates":[-2.368457],"artifacts":null,"seconds":0.01059304400041583},"ref":"20261225-225849-project/project","seq":11,"time":1798239529.8442106,"clock":0.030686160000186646}');
INSERT INTO "events" VALUES(2,12,'{"type":"attemptEnded","attempt":2,"kind":"evaluated","reason":null,"exhausted":false,"ref":"20261225-225849-project/project","seq":12,"time":1798239529.8442106,"clock":0.030686160000186646}');
INSERT INTO "events" VALUES(2,13,'{"type":"stateChanged","state":"done","reason":"the budget of 2 iterations is spent","driven":false,"cause":null,"ref":"20261225-225849-project/project","seq":13,"time":1798239529.8651443,"clock":0.030686160000186646}');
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
INSERT INTO "searches" VALUES(2,'20261225-225849-project/project',1.79823952986514425276e+09,1,NULL);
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
INSERT INTO "texts" VALUES('7b8a86e0f4f4472d3de323d7b5cb3da0692a909dd45934660bc836dc5fc82e41','{"kind":"evaluator","path":"/project/evaluator.py","cascade":[0.3,0.6],"host":{"python":"/usr/bin/python3","folder":"/project","sysPath":[],"sandbox":"standard","allowWrite":[],"passed":[]},"seed":"X = 1.5\n","suffix":".py","language":null,"description":"","timeout":360.0,"maxLength":60000,"noise":null,"slots":null}');
INSERT INTO "texts" VALUES('28dfc1e8824969b0f4372f1c50ce362c8b8c8013a1d3aaa1cef61d0571dc557d','X = 1.5
');
INSERT INTO "texts" VALUES('83421fa3c07008c8aea4acb877c0cffa61930117c5b4c034db300668ecdce5b9','X = 2.55556
');
INSERT INTO "texts" VALUES('672f52c5c26979018ef9526d4ab31a4aab47da0d4e54d9456dccccd0d8091f7f','X = -0.368457
');
CREATE INDEX searches_by_file ON searches (file);
COMMIT;
PRAGMA user_version = 2;
