# Generated from the scenario model by `make reference`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: experiments.pqdns.dev
spec:
  group: pqdns.dev
  scope: Namespaced
  names:
    kind: Experiment
    plural: experiments
    singular: experiment
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Rounds
      type: string
      jsonPath: .status.progress
    - name: Run
      type: string
      jsonPath: .status.run
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Finished")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Finished")].message
    schema:
      openAPIV3Schema:
        type: object
        description: Runs every cell of a pqdns scenario, and stores the run.
        required:
        - spec
        properties:
          spec:
            description: A pqdns scenario.
            x-kubernetes-preserve-unknown-fields: true
            type: object
            properties:
              name:
                nullable: true
                description: Names the run.
                x-kubernetes-preserve-unknown-fields: true
              description:
                nullable: true
                description: The question that it answers.
                x-kubernetes-preserve-unknown-fields: true
              rounds:
                nullable: true
                description: Repeats of every cell, interleaved, on new processes. Two or more give intervals.
                x-kubernetes-int-or-string: true
                minimum: 1
                maximum: 100
              matrix:
                nullable: true
                description: 'Axes: a dotted key with a list of values, or a label with named bundles of keys.'
                x-kubernetes-preserve-unknown-fields: true
                type: object
              exclude:
                nullable: true
                description: Leaves out the cells that match all the axis values of an entry.
                type: array
                items:
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  type: object
              include:
                nullable: true
                description: Adds a cell for each entry, from its axis values and any other dotted keys.
                type: array
                items:
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  type: object
              published:
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                type: object
                properties:
                  source:
                    nullable: true
                    description: Who measured them.
                    x-kubernetes-preserve-unknown-fields: true
                  figures:
                    nullable: true
                    type: array
                    items:
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      type: object
                      properties:
                        cell:
                          nullable: true
                          description: Axis values, as in `exclude`. The figures stand beside every cell that matches.
                          x-kubernetes-preserve-unknown-fields: true
                          type: object
                        meanMs:
                          nullable: true
                          description: Mean resolution time.
                          x-kubernetes-preserve-unknown-fields: true
                        bytesPerQuery:
                          nullable: true
                          description: Between the resolver and the servers.
                          x-kubernetes-preserve-unknown-fields: true
                        roundTrips:
                          nullable: true
                          description: Between the resolver and the servers, so without the client's.
                          x-kubernetes-preserve-unknown-fields: true
                        note:
                          nullable: true
                          description: Why a difference is expected.
                          x-kubernetes-preserve-unknown-fields: true
              kubernetes:
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                type: object
                properties:
                  impairment:
                    nullable: true
                    description: '`auto` is Chaos Mesh if a trial injection works. The local backend ignores `kubernetes`. One of: auto, chaos-mesh, builtin.'
                    x-kubernetes-preserve-unknown-fields: true
                  images:
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    type: object
                    properties:
                      registry:
                        nullable: true
                        description: What comes before `/pqdns-server` and the other images' names.
                        x-kubernetes-preserve-unknown-fields: true
                      tag:
                        nullable: true
                        description: By default the chart's `appVersion`.
                        x-kubernetes-preserve-unknown-fields: true
                      shotgun:
                        nullable: true
                        description: "DNS Shotgun's own image, for `workload.kind: shotgun`. It has `replay.py` on its PATH."
                        x-kubernetes-preserve-unknown-fields: true
                      pullPolicy:
                        nullable: true
                        description: 'For every container. One of: IfNotPresent, Always, Never.'
                        x-kubernetes-preserve-unknown-fields: true
                      pullSecrets:
                        nullable: true
                        description: The names of Secrets that open the registry.
                        x-kubernetes-preserve-unknown-fields: true
                  resources:
                    nullable: true
                    description: Requests and limits for every container. A CPU limit would distort the times.
                    x-kubernetes-preserve-unknown-fields: true
                    type: object
                  nodeSelector:
                    nullable: true
                    description: For every pod.
                    x-kubernetes-preserve-unknown-fields: true
                    type: object
                  nodeSelectors:
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    type: object
                    properties:
                      resolver:
                        nullable: true
                        description: Added to `nodeSelector` for the resolver's pod, as to keep it apart from the servers.
                        x-kubernetes-preserve-unknown-fields: true
                        type: object
                      client:
                        nullable: true
                        description: The same, for the Job's pod.
                        x-kubernetes-preserve-unknown-fields: true
                        type: object
                      root:
                        nullable: true
                        description: The same, for the root's servers.
                        x-kubernetes-preserve-unknown-fields: true
                        type: object
                      tld:
                        nullable: true
                        description: The same, for the TLDs' servers.
                        x-kubernetes-preserve-unknown-fields: true
                        type: object
                      sld:
                        nullable: true
                        description: The same, for the SLDs' servers.
                        x-kubernetes-preserve-unknown-fields: true
                        type: object
                  tolerations:
                    nullable: true
                    description: For every pod.
                    type: array
                    items:
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      type: object
                  sysctls:
                    nullable: true
                    description: "Which of the local backend's sysctls the pods get. The kubelets must allow `all`. One of: safe, all, none."
                    x-kubernetes-preserve-unknown-fields: true
                  networkPolicy:
                    nullable: true
                    description: Whether to close the testbed with NetworkPolicies, beside each node's own routing rules.
                    x-kubernetes-preserve-unknown-fields: true
                  parallelism:
                    nullable: true
                    description: At most this many of a matrix's cells at once, up to 32; by default, the platform's limit.
                    x-kubernetes-int-or-string: true
                    minimum: 1
                    maximum: 32
                  topology:
                    nullable: true
                    description: The cell's nodes, for the chart to render. Set by the operator.
                    x-kubernetes-preserve-unknown-fields: true
                    type: object
                  store:
                    nullable: true
                    description: Set by the operator.
                    x-kubernetes-preserve-unknown-fields: true
                    type: object
                    properties:
                      url:
                        nullable: true
                        description: Where `store:ID` inputs are fetched from, as URL/ID.
                        x-kubernetes-preserve-unknown-fields: true
                      tokenSecret:
                        nullable: true
                        description: A Secret whose key `token` is sent as the bearer token.
                        x-kubernetes-preserve-unknown-fields: true
                  report:
                    nullable: true
                    description: Set by the operator.
                    x-kubernetes-preserve-unknown-fields: true
                    type: object
                    properties:
                      url:
                        nullable: true
                        description: Where the round's folder is sent.
                        x-kubernetes-preserve-unknown-fields: true
                      tokenSecret:
                        nullable: true
                        description: A Secret whose key `token` is sent as the bearer token.
                        x-kubernetes-preserve-unknown-fields: true
                      run:
                        nullable: true
                        description: The run's id, which labels the round's metrics.
                        x-kubernetes-preserve-unknown-fields: true
                      cell:
                        nullable: true
                        description: The cell's id in the whole run.
                        x-kubernetes-preserve-unknown-fields: true
                      round:
                        nullable: true
                        description: The one round to run.
                        x-kubernetes-int-or-string: true
                        minimum: 1
                        maximum: 100
                      cores:
                        nullable: true
                        description: "Which part of its machine's cores the cell keeps to: `2/3` is the second of three."
                        x-kubernetes-preserve-unknown-fields: true
              global:
                nullable: true
                description: Ignored by the local backend.
                x-kubernetes-preserve-unknown-fields: true
                type: object
              algorithm:
                nullable: true
                description: 'For every zone; `none` leaves it unsigned. One of: rsa-1024, rsa-2048, ecdsa-p256, ecdsa-p384, ed25519, ed448, ml-dsa-44, falcon-512, falcon-1024, ml-dsa-65, ml-dsa-87, dilithium2, dilithium3, dilithium5, sphincs-sha2-128s, sphincs-sha2-128f, sphincs-sha2-256s, sphincs-sha2-256f, mayo-1, mayo-2, mayo-3, mayo-5, sqisign-1, hawk-256, hawk-512, antrag-512, slh-dsa-sha2-128s, slh-dsa-sha2-128f, fn-dsa-512, fn-dsa-1024, ml-dsa-44-mtl, slh-dsa-sha2-128s-mtl, uov-ip-pkc, cross-rsdp-128-small, cross-rsdpg-128-small, modelled, plugin, none.'
                x-kubernetes-preserve-unknown-fields: true
              transport:
                nullable: true
                description: 'How a large answer travels. One of: tcp-reuse, tcp-fresh, udp, arrf, arrf-sequential, qbf, turbodns, native, tcp-hint, tcp-first, tcp-fast-open, dot, doq.'
                x-kubernetes-preserve-unknown-fields: true
              maxUdpSize:
                nullable: true
                description: 'The largest DNS message over UDP: from 512, or from 256 with ARRF. `udp` has no limit.'
                x-kubernetes-int-or-string: true
                minimum: 256
                maximum: 65535
              algorithmNumbers:
                nullable: true
                description: 'DNSSEC numbers for post-quantum algorithms, like `{falcon-512: 17}`.'
                x-kubernetes-preserve-unknown-fields: true
                type: object
              modelled:
                nullable: true
                description: Defines the algorithm `modelled`, which has only sizes and a verification time.
                x-kubernetes-preserve-unknown-fields: true
                type: object
                properties:
                  publicKeyBytes:
                    nullable: true
                    description: The DNSKEY's key field, from 16 to 65,000.
                    x-kubernetes-int-or-string: true
                    minimum: 16
                    maximum: 65000
                  signatureBytes:
                    nullable: true
                    description: The RRSIG's signature field, likewise.
                    x-kubernetes-int-or-string: true
                    minimum: 16
                    maximum: 65000
                  verifyTime:
                    nullable: true
                    description: The CPU time that each verification takes, like `50us`, up to 1s.
                    x-kubernetes-preserve-unknown-fields: true
              plugin:
                nullable: true
                description: Defines the algorithm `plugin`, from a library with NIST's `crypto_sign`. Local only.
                x-kubernetes-preserve-unknown-fields: true
                type: object
                properties:
                  library:
                    nullable: true
                    description: The shared library's path, relative to the scenario file.
                    x-kubernetes-preserve-unknown-fields: true
                  publicKeyBytes:
                    nullable: true
                    description: Its `CRYPTO_PUBLICKEYBYTES`.
                    x-kubernetes-int-or-string: true
                    minimum: 16
                    maximum: 65000
                  secretKeyBytes:
                    nullable: true
                    description: Its `CRYPTO_SECRETKEYBYTES`.
                    x-kubernetes-int-or-string: true
                    minimum: 1
                    maximum: 4194304
                  signatureBytes:
                    nullable: true
                    description: 'Its `CRYPTO_BYTES`: the most that signing adds to a message.'
                    x-kubernetes-int-or-string: true
                    minimum: 16
                    maximum: 65000
                  prefix:
                    nullable: true
                    description: What comes before `crypto_sign` in the names of its functions.
                    x-kubernetes-preserve-unknown-fields: true
                  threadSafe:
                    nullable: true
                    description: True lets several threads sign at once.
                    x-kubernetes-preserve-unknown-fields: true
              sidecar:
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                type: object
                properties:
                  side:
                    nullable: true
                    description: 'Where ARRF, QBF, TurboDNS, DoT or DoQ is deployed. One of: both, resolver, servers.'
                    x-kubernetes-preserve-unknown-fields: true
                  window:
                    nullable: true
                    description: Fragment requests in flight, with `arrf` or `qbf`, up to 1,024.
                    x-kubernetes-preserve-unknown-fields: true
                  guard:
                    nullable: true
                    description: Sidecars use DNS cookies, and send an unproved source at most three times its bytes.
                    x-kubernetes-preserve-unknown-fields: true
              streams:
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                type: object
                properties:
                  by:
                    nullable: true
                    description: 'With `auto`, a product speaks the transport itself if it can meet these settings. One of: auto, sidecar.'
                    x-kubernetes-preserve-unknown-fields: true
                  idle:
                    nullable: true
                    description: How long both ends keep an idle connection, up to 2m. By default, the resolver's own time.
                    x-kubernetes-preserve-unknown-fields: true
                  pool:
                    nullable: true
                    description: How many connections the resolver keeps, up to 20,000. By default, its own number.
                    x-kubernetes-int-or-string: true
                    minimum: 1
                    maximum: 20000
                  firstContact:
                    nullable: true
                    description: A silent new server is also asked over UDP after this. By default, the first timeout.
                    x-kubernetes-preserve-unknown-fields: true
                  keyExchange:
                    nullable: true
                    description: 'This and the following are for `dot` and `doq`. One of: x25519mlkem768, x25519.'
                    x-kubernetes-preserve-unknown-fields: true
                  certificateSize:
                    nullable: true
                    description: "Pads the servers' ECDSA certificate, of about 350 bytes, to this many: up to 60,000."
                    x-kubernetes-int-or-string: true
                    minimum: 0
                    maximum: 60000
                  resumption:
                    nullable: true
                    description: 'With `0-rtt`, a resumed handshake carries the query in its first flight. One of: 0-rtt, 1-rtt, none.'
                    x-kubernetes-preserve-unknown-fields: true
                  ticketLifetime:
                    nullable: true
                    description: How long a server honours a session ticket, up to 24h.
                    x-kubernetes-preserve-unknown-fields: true
              mtl:
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                type: object
                properties:
                  sigtag:
                    nullable: true
                    description: The resolver names the Merkle tree ladders that it holds, and signatures leave those out.
                    x-kubernetes-preserve-unknown-fields: true
              zones:
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                type: object
                properties:
                  software:
                    nullable: true
                    description: 'What serves the zones. By default `custom`, if that section is given. One of: knot, bind, nsd, powerdns, custom.'
                    x-kubernetes-preserve-unknown-fields: true
                  custom:
                    nullable: true
                    description: Your own server. Local only.
                    x-kubernetes-preserve-unknown-fields: true
                    type: object
                    properties:
                      name:
                        nullable: true
                        description: What results call it. By default `own` and its file's name.
                        x-kubernetes-preserve-unknown-fields: true
                      like:
                        nullable: true
                        description: 'The product that `program` is a build of. It is configured and driven as that one is. One of: knot, bind, nsd, powerdns.'
                        x-kubernetes-preserve-unknown-fields: true
                      program:
                        nullable: true
                        description: 'With `like`: your build of that product, as a path relative to the scenario file.'
                        x-kubernetes-preserve-unknown-fields: true
                      command:
                        nullable: true
                        description: 'In place of `like`: what runs any other program, like `./dnsd -c {config}`.'
                        x-kubernetes-preserve-unknown-fields: true
                      config:
                        nullable: true
                        description: A Jinja template of its configuration. With `like`, of lines to add to pqdns's.
                        x-kubernetes-preserve-unknown-fields: true
                      ready:
                        nullable: true
                        description: 'With `command`: words that it logs when ready, if that is later than it starts to listen.'
                        x-kubernetes-preserve-unknown-fields: true
                  answers:
                    nullable: true
                    description: "`minimal` answers hold one RRSIG. `full` adds the zone's NS and glue: three RRSIGs. One of: minimal, full."
                    x-kubernetes-preserve-unknown-fields: true
                  servers:
                    nullable: true
                    description: The traffic's domains follow a hosting model, or share this many equal servers, to 50,000.
                    x-kubernetes-preserve-unknown-fields: true
                  tldServers:
                    nullable: true
                    description: Equal servers for its TLDs, to 1,000. By default 2, but with `auto` each has its own.
                    x-kubernetes-int-or-string: true
                    minimum: 1
                    maximum: 1000
                  signedShare:
                    nullable: true
                    description: The traffic's domains that are signed. By default all, but a TLD `file`'s need a DS in it.
                    x-kubernetes-preserve-unknown-fields: true
                  adoption:
                    nullable: true
                    description: 'Which domains those are. One of: uniform, popular-first.'
                    x-kubernetes-preserve-unknown-fields: true
                  root:
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    type: object
                    properties:
                      algorithm:
                        nullable: true
                        description: 'In place of the top-level `algorithm`. One of: rsa-1024, rsa-2048, ecdsa-p256, ecdsa-p384, ed25519, ed448, ml-dsa-44, falcon-512, falcon-1024, ml-dsa-65, ml-dsa-87, dilithium2, dilithium3, dilithium5, sphincs-sha2-128s, sphincs-sha2-128f, sphincs-sha2-256s, sphincs-sha2-256f, mayo-1, mayo-2, mayo-3, mayo-5, sqisign-1, hawk-256, hawk-512, antrag-512, slh-dsa-sha2-128s, slh-dsa-sha2-128f, fn-dsa-512, fn-dsa-1024, ml-dsa-44-mtl, slh-dsa-sha2-128s-mtl, uov-ip-pkc, cross-rsdp-128-small, cross-rsdpg-128-small, modelled, plugin, none.'
                        x-kubernetes-preserve-unknown-fields: true
                      ksk:
                        nullable: true
                        description: 'In place of `algorithm` for the KSK, which signs only the keys. One of: rsa-1024, rsa-2048, ecdsa-p256, ecdsa-p384, ed25519, ed448, ml-dsa-44, falcon-512, falcon-1024, ml-dsa-65, ml-dsa-87, dilithium2, dilithium3, dilithium5, sphincs-sha2-128s, sphincs-sha2-128f, sphincs-sha2-256s, sphincs-sha2-256f, mayo-1, mayo-2, mayo-3, mayo-5, sqisign-1, hawk-256, hawk-512, antrag-512, slh-dsa-sha2-128s, slh-dsa-sha2-128f, fn-dsa-512, fn-dsa-1024, ml-dsa-44-mtl, slh-dsa-sha2-128s-mtl, uov-ip-pkc, cross-rsdp-128-small, cross-rsdpg-128-small, modelled, plugin.'
                        x-kubernetes-preserve-unknown-fields: true
                      zsk:
                        nullable: true
                        description: 'In place of `algorithm` for the ZSK, which signs everything else. One of: rsa-1024, rsa-2048, ecdsa-p256, ecdsa-p384, ed25519, ed448, ml-dsa-44, falcon-512, falcon-1024, ml-dsa-65, ml-dsa-87, dilithium2, dilithium3, dilithium5, sphincs-sha2-128s, sphincs-sha2-128f, sphincs-sha2-256s, sphincs-sha2-256f, mayo-1, mayo-2, mayo-3, mayo-5, sqisign-1, hawk-256, hawk-512, antrag-512, slh-dsa-sha2-128s, slh-dsa-sha2-128f, fn-dsa-512, fn-dsa-1024, ml-dsa-44-mtl, slh-dsa-sha2-128s-mtl, uov-ip-pkc, cross-rsdp-128-small, cross-rsdpg-128-small, modelled, plugin.'
                        x-kubernetes-preserve-unknown-fields: true
                      keys:
                        nullable: true
                        description: 'A KSK and a ZSK, or one key for both. One of: split, combined.'
                        x-kubernetes-preserve-unknown-fields: true
                      denial:
                        nullable: true
                        description: "By default a signed `file`'s, or else NSEC. NSEC3 has no salt or extra iterations. One of: nsec, nsec3, nsec3-opt-out."
                        x-kubernetes-preserve-unknown-fields: true
                      ttl:
                        nullable: true
                        description: Of every record. By default 1h in a generated zone, while a `file` keeps its own.
                        x-kubernetes-preserve-unknown-fields: true
                      changes:
                        nullable: true
                        description: RRsets of this level that change and are signed again, like `5/s` or `30/m`, to 1000/s.
                        x-kubernetes-preserve-unknown-fields: true
                      keyset:
                        nullable: true
                        description: Up to 8 keys in place of `algorithm` and `keys`, for rollovers and double signing.
                        type: array
                        items:
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          type: object
                          properties:
                            algorithm:
                              nullable: true
                              description: "This key's algorithm. One of: rsa-1024, rsa-2048, ecdsa-p256, ecdsa-p384, ed25519, ed448, ml-dsa-44, falcon-512, falcon-1024, ml-dsa-65, ml-dsa-87, dilithium2, dilithium3, dilithium5, sphincs-sha2-128s, sphincs-sha2-128f, sphincs-sha2-256s, sphincs-sha2-256f, mayo-1, mayo-2, mayo-3, mayo-5, sqisign-1, hawk-256, hawk-512, antrag-512, slh-dsa-sha2-128s, slh-dsa-sha2-128f, fn-dsa-512, fn-dsa-1024, ml-dsa-44-mtl, slh-dsa-sha2-128s-mtl, uov-ip-pkc, cross-rsdp-128-small, cross-rsdpg-128-small, modelled, plugin."
                              x-kubernetes-preserve-unknown-fields: true
                            role:
                              nullable: true
                              description: 'A KSK signs the keys, a ZSK everything else, a CSK both. One of: ksk, zsk, csk.'
                              x-kubernetes-preserve-unknown-fields: true
                            signs:
                              nullable: true
                              description: False publishes the key without using it.
                              x-kubernetes-preserve-unknown-fields: true
                            ds:
                              nullable: true
                              description: Whether the parent lists it. By default it does for a KSK or CSK.
                              x-kubernetes-preserve-unknown-fields: true
                      standsFor:
                        nullable: true
                        description: Traffic's zones of this level get the denials and ladders of a zone of this many RRsets.
                        x-kubernetes-int-or-string: true
                        minimum: 1
                        maximum: 1000000000
                      file:
                        nullable: true
                        description: 'Your own zone, signed or not: a path relative to the scenario file, or `builtin:NAME`.'
                        x-kubernetes-preserve-unknown-fields: true
                      origin:
                        nullable: true
                        description: The zone's name. By default it comes from the file, or from the zones around it.
                        x-kubernetes-preserve-unknown-fields: true
                      software:
                        nullable: true
                        description: 'In place of `zones.software`, for every server of this level. One of: knot, bind, nsd, powerdns, custom.'
                        x-kubernetes-preserve-unknown-fields: true
                      nameServers:
                        nullable: true
                        description: Up to 13 for each zone, each with its own address. By default 1, or the hosting model's.
                        x-kubernetes-int-or-string: true
                        minimum: 1
                        maximum: 13
                      custom:
                        nullable: true
                        description: In place of `zones.custom`.
                        x-kubernetes-preserve-unknown-fields: true
                        type: object
                        properties:
                          name:
                            nullable: true
                            description: What results call it. By default `own` and its file's name.
                            x-kubernetes-preserve-unknown-fields: true
                          like:
                            nullable: true
                            description: 'The product that `program` is a build of. It is configured and driven as that one is. One of: knot, bind, nsd, powerdns.'
                            x-kubernetes-preserve-unknown-fields: true
                          program:
                            nullable: true
                            description: 'With `like`: your build of that product, as a path relative to the scenario file.'
                            x-kubernetes-preserve-unknown-fields: true
                          command:
                            nullable: true
                            description: 'In place of `like`: what runs any other program, like `./dnsd -c {config}`.'
                            x-kubernetes-preserve-unknown-fields: true
                          config:
                            nullable: true
                            description: A Jinja template of its configuration. With `like`, of lines to add to pqdns's.
                            x-kubernetes-preserve-unknown-fields: true
                          ready:
                            nullable: true
                            description: 'With `command`: words that it logs when ready, if that is later than it starts to listen.'
                            x-kubernetes-preserve-unknown-fields: true
                  tld:
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    type: object
                    properties:
                      algorithm:
                        nullable: true
                        description: 'In place of the top-level `algorithm`. One of: rsa-1024, rsa-2048, ecdsa-p256, ecdsa-p384, ed25519, ed448, ml-dsa-44, falcon-512, falcon-1024, ml-dsa-65, ml-dsa-87, dilithium2, dilithium3, dilithium5, sphincs-sha2-128s, sphincs-sha2-128f, sphincs-sha2-256s, sphincs-sha2-256f, mayo-1, mayo-2, mayo-3, mayo-5, sqisign-1, hawk-256, hawk-512, antrag-512, slh-dsa-sha2-128s, slh-dsa-sha2-128f, fn-dsa-512, fn-dsa-1024, ml-dsa-44-mtl, slh-dsa-sha2-128s-mtl, uov-ip-pkc, cross-rsdp-128-small, cross-rsdpg-128-small, modelled, plugin, none.'
                        x-kubernetes-preserve-unknown-fields: true
                      ksk:
                        nullable: true
                        description: 'In place of `algorithm` for the KSK, which signs only the keys. One of: rsa-1024, rsa-2048, ecdsa-p256, ecdsa-p384, ed25519, ed448, ml-dsa-44, falcon-512, falcon-1024, ml-dsa-65, ml-dsa-87, dilithium2, dilithium3, dilithium5, sphincs-sha2-128s, sphincs-sha2-128f, sphincs-sha2-256s, sphincs-sha2-256f, mayo-1, mayo-2, mayo-3, mayo-5, sqisign-1, hawk-256, hawk-512, antrag-512, slh-dsa-sha2-128s, slh-dsa-sha2-128f, fn-dsa-512, fn-dsa-1024, ml-dsa-44-mtl, slh-dsa-sha2-128s-mtl, uov-ip-pkc, cross-rsdp-128-small, cross-rsdpg-128-small, modelled, plugin.'
                        x-kubernetes-preserve-unknown-fields: true
                      zsk:
                        nullable: true
                        description: 'In place of `algorithm` for the ZSK, which signs everything else. One of: rsa-1024, rsa-2048, ecdsa-p256, ecdsa-p384, ed25519, ed448, ml-dsa-44, falcon-512, falcon-1024, ml-dsa-65, ml-dsa-87, dilithium2, dilithium3, dilithium5, sphincs-sha2-128s, sphincs-sha2-128f, sphincs-sha2-256s, sphincs-sha2-256f, mayo-1, mayo-2, mayo-3, mayo-5, sqisign-1, hawk-256, hawk-512, antrag-512, slh-dsa-sha2-128s, slh-dsa-sha2-128f, fn-dsa-512, fn-dsa-1024, ml-dsa-44-mtl, slh-dsa-sha2-128s-mtl, uov-ip-pkc, cross-rsdp-128-small, cross-rsdpg-128-small, modelled, plugin.'
                        x-kubernetes-preserve-unknown-fields: true
                      keys:
                        nullable: true
                        description: 'A KSK and a ZSK, or one key for both. One of: split, combined.'
                        x-kubernetes-preserve-unknown-fields: true
                      denial:
                        nullable: true
                        description: "By default a signed `file`'s, or else NSEC. NSEC3 has no salt or extra iterations. One of: nsec, nsec3, nsec3-opt-out."
                        x-kubernetes-preserve-unknown-fields: true
                      ttl:
                        nullable: true
                        description: Of every record. By default 1h in a generated zone, while a `file` keeps its own.
                        x-kubernetes-preserve-unknown-fields: true
                      changes:
                        nullable: true
                        description: RRsets of this level that change and are signed again, like `5/s` or `30/m`, to 1000/s.
                        x-kubernetes-preserve-unknown-fields: true
                      keyset:
                        nullable: true
                        description: Up to 8 keys in place of `algorithm` and `keys`, for rollovers and double signing.
                        type: array
                        items:
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          type: object
                          properties:
                            algorithm:
                              nullable: true
                              description: "This key's algorithm. One of: rsa-1024, rsa-2048, ecdsa-p256, ecdsa-p384, ed25519, ed448, ml-dsa-44, falcon-512, falcon-1024, ml-dsa-65, ml-dsa-87, dilithium2, dilithium3, dilithium5, sphincs-sha2-128s, sphincs-sha2-128f, sphincs-sha2-256s, sphincs-sha2-256f, mayo-1, mayo-2, mayo-3, mayo-5, sqisign-1, hawk-256, hawk-512, antrag-512, slh-dsa-sha2-128s, slh-dsa-sha2-128f, fn-dsa-512, fn-dsa-1024, ml-dsa-44-mtl, slh-dsa-sha2-128s-mtl, uov-ip-pkc, cross-rsdp-128-small, cross-rsdpg-128-small, modelled, plugin."
                              x-kubernetes-preserve-unknown-fields: true
                            role:
                              nullable: true
                              description: 'A KSK signs the keys, a ZSK everything else, a CSK both. One of: ksk, zsk, csk.'
                              x-kubernetes-preserve-unknown-fields: true
                            signs:
                              nullable: true
                              description: False publishes the key without using it.
                              x-kubernetes-preserve-unknown-fields: true
                            ds:
                              nullable: true
                              description: Whether the parent lists it. By default it does for a KSK or CSK.
                              x-kubernetes-preserve-unknown-fields: true
                      standsFor:
                        nullable: true
                        description: Traffic's zones of this level get the denials and ladders of a zone of this many RRsets.
                        x-kubernetes-int-or-string: true
                        minimum: 1
                        maximum: 1000000000
                      file:
                        nullable: true
                        description: 'Your own zone, signed or not: a path relative to the scenario file, or `builtin:NAME`.'
                        x-kubernetes-preserve-unknown-fields: true
                      origin:
                        nullable: true
                        description: The zone's name. By default it comes from the file, or from the zones around it.
                        x-kubernetes-preserve-unknown-fields: true
                      software:
                        nullable: true
                        description: 'In place of `zones.software`, for every server of this level. One of: knot, bind, nsd, powerdns, custom.'
                        x-kubernetes-preserve-unknown-fields: true
                      nameServers:
                        nullable: true
                        description: Up to 13 for each zone, each with its own address. By default 1, or the hosting model's.
                        x-kubernetes-int-or-string: true
                        minimum: 1
                        maximum: 13
                      custom:
                        nullable: true
                        description: In place of `zones.custom`.
                        x-kubernetes-preserve-unknown-fields: true
                        type: object
                        properties:
                          name:
                            nullable: true
                            description: What results call it. By default `own` and its file's name.
                            x-kubernetes-preserve-unknown-fields: true
                          like:
                            nullable: true
                            description: 'The product that `program` is a build of. It is configured and driven as that one is. One of: knot, bind, nsd, powerdns.'
                            x-kubernetes-preserve-unknown-fields: true
                          program:
                            nullable: true
                            description: 'With `like`: your build of that product, as a path relative to the scenario file.'
                            x-kubernetes-preserve-unknown-fields: true
                          command:
                            nullable: true
                            description: 'In place of `like`: what runs any other program, like `./dnsd -c {config}`.'
                            x-kubernetes-preserve-unknown-fields: true
                          config:
                            nullable: true
                            description: A Jinja template of its configuration. With `like`, of lines to add to pqdns's.
                            x-kubernetes-preserve-unknown-fields: true
                          ready:
                            nullable: true
                            description: 'With `command`: words that it logs when ready, if that is later than it starts to listen.'
                            x-kubernetes-preserve-unknown-fields: true
                  sld:
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    type: object
                    properties:
                      algorithm:
                        nullable: true
                        description: 'In place of the top-level `algorithm`. One of: rsa-1024, rsa-2048, ecdsa-p256, ecdsa-p384, ed25519, ed448, ml-dsa-44, falcon-512, falcon-1024, ml-dsa-65, ml-dsa-87, dilithium2, dilithium3, dilithium5, sphincs-sha2-128s, sphincs-sha2-128f, sphincs-sha2-256s, sphincs-sha2-256f, mayo-1, mayo-2, mayo-3, mayo-5, sqisign-1, hawk-256, hawk-512, antrag-512, slh-dsa-sha2-128s, slh-dsa-sha2-128f, fn-dsa-512, fn-dsa-1024, ml-dsa-44-mtl, slh-dsa-sha2-128s-mtl, uov-ip-pkc, cross-rsdp-128-small, cross-rsdpg-128-small, modelled, plugin, none.'
                        x-kubernetes-preserve-unknown-fields: true
                      ksk:
                        nullable: true
                        description: 'In place of `algorithm` for the KSK, which signs only the keys. One of: rsa-1024, rsa-2048, ecdsa-p256, ecdsa-p384, ed25519, ed448, ml-dsa-44, falcon-512, falcon-1024, ml-dsa-65, ml-dsa-87, dilithium2, dilithium3, dilithium5, sphincs-sha2-128s, sphincs-sha2-128f, sphincs-sha2-256s, sphincs-sha2-256f, mayo-1, mayo-2, mayo-3, mayo-5, sqisign-1, hawk-256, hawk-512, antrag-512, slh-dsa-sha2-128s, slh-dsa-sha2-128f, fn-dsa-512, fn-dsa-1024, ml-dsa-44-mtl, slh-dsa-sha2-128s-mtl, uov-ip-pkc, cross-rsdp-128-small, cross-rsdpg-128-small, modelled, plugin.'
                        x-kubernetes-preserve-unknown-fields: true
                      zsk:
                        nullable: true
                        description: 'In place of `algorithm` for the ZSK, which signs everything else. One of: rsa-1024, rsa-2048, ecdsa-p256, ecdsa-p384, ed25519, ed448, ml-dsa-44, falcon-512, falcon-1024, ml-dsa-65, ml-dsa-87, dilithium2, dilithium3, dilithium5, sphincs-sha2-128s, sphincs-sha2-128f, sphincs-sha2-256s, sphincs-sha2-256f, mayo-1, mayo-2, mayo-3, mayo-5, sqisign-1, hawk-256, hawk-512, antrag-512, slh-dsa-sha2-128s, slh-dsa-sha2-128f, fn-dsa-512, fn-dsa-1024, ml-dsa-44-mtl, slh-dsa-sha2-128s-mtl, uov-ip-pkc, cross-rsdp-128-small, cross-rsdpg-128-small, modelled, plugin.'
                        x-kubernetes-preserve-unknown-fields: true
                      keys:
                        nullable: true
                        description: 'A KSK and a ZSK, or one key for both. One of: split, combined.'
                        x-kubernetes-preserve-unknown-fields: true
                      denial:
                        nullable: true
                        description: "By default a signed `file`'s, or else NSEC. NSEC3 has no salt or extra iterations. One of: nsec, nsec3, nsec3-opt-out."
                        x-kubernetes-preserve-unknown-fields: true
                      ttl:
                        nullable: true
                        description: Of every record. By default 1h in a generated zone, while a `file` keeps its own.
                        x-kubernetes-preserve-unknown-fields: true
                      changes:
                        nullable: true
                        description: RRsets of this level that change and are signed again, like `5/s` or `30/m`, to 1000/s.
                        x-kubernetes-preserve-unknown-fields: true
                      keyset:
                        nullable: true
                        description: Up to 8 keys in place of `algorithm` and `keys`, for rollovers and double signing.
                        type: array
                        items:
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          type: object
                          properties:
                            algorithm:
                              nullable: true
                              description: "This key's algorithm. One of: rsa-1024, rsa-2048, ecdsa-p256, ecdsa-p384, ed25519, ed448, ml-dsa-44, falcon-512, falcon-1024, ml-dsa-65, ml-dsa-87, dilithium2, dilithium3, dilithium5, sphincs-sha2-128s, sphincs-sha2-128f, sphincs-sha2-256s, sphincs-sha2-256f, mayo-1, mayo-2, mayo-3, mayo-5, sqisign-1, hawk-256, hawk-512, antrag-512, slh-dsa-sha2-128s, slh-dsa-sha2-128f, fn-dsa-512, fn-dsa-1024, ml-dsa-44-mtl, slh-dsa-sha2-128s-mtl, uov-ip-pkc, cross-rsdp-128-small, cross-rsdpg-128-small, modelled, plugin."
                              x-kubernetes-preserve-unknown-fields: true
                            role:
                              nullable: true
                              description: 'A KSK signs the keys, a ZSK everything else, a CSK both. One of: ksk, zsk, csk.'
                              x-kubernetes-preserve-unknown-fields: true
                            signs:
                              nullable: true
                              description: False publishes the key without using it.
                              x-kubernetes-preserve-unknown-fields: true
                            ds:
                              nullable: true
                              description: Whether the parent lists it. By default it does for a KSK or CSK.
                              x-kubernetes-preserve-unknown-fields: true
                      standsFor:
                        nullable: true
                        description: Traffic's zones of this level get the denials and ladders of a zone of this many RRsets.
                        x-kubernetes-int-or-string: true
                        minimum: 1
                        maximum: 1000000000
                      file:
                        nullable: true
                        description: 'Your own zone, signed or not: a path relative to the scenario file, or `builtin:NAME`.'
                        x-kubernetes-preserve-unknown-fields: true
                      origin:
                        nullable: true
                        description: The zone's name. By default it comes from the file, or from the zones around it.
                        x-kubernetes-preserve-unknown-fields: true
                      software:
                        nullable: true
                        description: 'In place of `zones.software`, for every server of this level. One of: knot, bind, nsd, powerdns, custom.'
                        x-kubernetes-preserve-unknown-fields: true
                      nameServers:
                        nullable: true
                        description: Up to 13 for each zone, each with its own address. By default 1, or the hosting model's.
                        x-kubernetes-int-or-string: true
                        minimum: 1
                        maximum: 13
                      custom:
                        nullable: true
                        description: In place of `zones.custom`.
                        x-kubernetes-preserve-unknown-fields: true
                        type: object
                        properties:
                          name:
                            nullable: true
                            description: What results call it. By default `own` and its file's name.
                            x-kubernetes-preserve-unknown-fields: true
                          like:
                            nullable: true
                            description: 'The product that `program` is a build of. It is configured and driven as that one is. One of: knot, bind, nsd, powerdns.'
                            x-kubernetes-preserve-unknown-fields: true
                          program:
                            nullable: true
                            description: 'With `like`: your build of that product, as a path relative to the scenario file.'
                            x-kubernetes-preserve-unknown-fields: true
                          command:
                            nullable: true
                            description: 'In place of `like`: what runs any other program, like `./dnsd -c {config}`.'
                            x-kubernetes-preserve-unknown-fields: true
                          config:
                            nullable: true
                            description: A Jinja template of its configuration. With `like`, of lines to add to pqdns's.
                            x-kubernetes-preserve-unknown-fields: true
                          ready:
                            nullable: true
                            description: 'With `command`: words that it logs when ready, if that is later than it starts to listen.'
                            x-kubernetes-preserve-unknown-fields: true
              resolver:
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                type: object
                properties:
                  software:
                    nullable: true
                    description: 'What resolves and validates. By default `custom`, if that section is given. One of: knot, bind, unbound, powerdns, custom.'
                    x-kubernetes-preserve-unknown-fields: true
                  custom:
                    nullable: true
                    description: Your own resolver. Local only.
                    x-kubernetes-preserve-unknown-fields: true
                    type: object
                    properties:
                      name:
                        nullable: true
                        description: What results call it. By default `own` and its file's name.
                        x-kubernetes-preserve-unknown-fields: true
                      like:
                        nullable: true
                        description: 'The product that `program` is a build of. It is configured and driven as that one is. One of: knot, bind, unbound, powerdns.'
                        x-kubernetes-preserve-unknown-fields: true
                      program:
                        nullable: true
                        description: 'With `like`: your build of that product, as a path relative to the scenario file.'
                        x-kubernetes-preserve-unknown-fields: true
                      command:
                        nullable: true
                        description: 'In place of `like`: what runs any other program, like `./dnsd -c {config}`.'
                        x-kubernetes-preserve-unknown-fields: true
                      config:
                        nullable: true
                        description: A Jinja template of its configuration. With `like`, of lines to add to pqdns's.
                        x-kubernetes-preserve-unknown-fields: true
                      ready:
                        nullable: true
                        description: 'With `command`: words that it logs when ready, if that is later than it starts to listen.'
                        x-kubernetes-preserve-unknown-fields: true
                      preload:
                        nullable: true
                        description: "With a `like` of `knot` or `bind`: has pqdns's library verify post-quantum signatures."
                        x-kubernetes-preserve-unknown-fields: true
                      evict:
                        nullable: true
                        description: 'With `command`: what removes the RRset `{name}` `{type}` from its cache.'
                        x-kubernetes-preserve-unknown-fields: true
                      flush:
                        nullable: true
                        description: 'With `command`: what empties its cache. Without one, `cache: cold` is unsupported.'
                        x-kubernetes-preserve-unknown-fields: true
                  cacheSize:
                    nullable: true
                    description: "`ample` never fills. Or the product's own `default`, or a size like `100MB`."
                    x-kubernetes-preserve-unknown-fields: true
                  algorithms:
                    nullable: true
                    description: What the resolver can validate; by default, all. Other zones resolve as insecure.
                    x-kubernetes-preserve-unknown-fields: true
                  policy:
                    nullable: true
                    description: 'Any valid signature will do. `strict`: a post-quantum DS demands post-quantum signatures. One of: any, strict.'
                    x-kubernetes-preserve-unknown-fields: true
              network:
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                type: object
                properties:
                  delay:
                    nullable: true
                    description: One way, up to 5s. With a `profile`, `network.delay` is the client's alone.
                    x-kubernetes-preserve-unknown-fields: true
                  jitter:
                    nullable: true
                    description: Each packet's delay is uniform within this much of `delay`, as with netem.
                    x-kubernetes-preserve-unknown-fields: true
                  bandwidth:
                    nullable: true
                    description: 'IP bytes in each direction, with no burst: `50MB/s` or `100Mbit/s`. k is 1000.'
                    x-kubernetes-preserve-unknown-fields: true
                  loss:
                    nullable: true
                    description: Per packet and direction. The client's link loses nothing unless it sets its own.
                    x-kubernetes-preserve-unknown-fields: true
                  burst:
                    nullable: true
                    description: The chance that the packet after a lost one is lost too, up to 90%; `loss` is overall.
                    x-kubernetes-preserve-unknown-fields: true
                  mtu:
                    nullable: true
                    description: From 576, or from 1280 with IPv6.
                    x-kubernetes-int-or-string: true
                    minimum: 576
                    maximum: 65535
                  profile:
                    nullable: true
                    description: Or `internet` (a model; the default for traffic with no `delay`), or a file of paths.
                    x-kubernetes-preserve-unknown-fields: true
                  queue:
                    nullable: true
                    description: 'From 1ms to 2s: all servers share one bottleneck of `bandwidth`, with this much buffer.'
                    x-kubernetes-preserve-unknown-fields: true
                  crossTraffic:
                    nullable: true
                    description: Bulk TCP flows, up to 64, that compete with the answers for that bottleneck.
                    x-kubernetes-int-or-string: true
                    minimum: 0
                    maximum: 64
                  ip:
                    nullable: true
                    description: 'On every link. One of: v4, v6.'
                    x-kubernetes-preserve-unknown-fields: true
                  tcp:
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    type: object
                    properties:
                      congestion:
                        nullable: true
                        description: 'Never inherited from the host. One of: cubic, reno, bbr.'
                        x-kubernetes-preserve-unknown-fields: true
                      initialWindow:
                        nullable: true
                        description: In segments, up to 100.
                        x-kubernetes-int-or-string: true
                        minimum: 1
                        maximum: 100
                  client:
                    nullable: true
                    description: Only the keys that it sets count, so only those are written out.
                    x-kubernetes-preserve-unknown-fields: true
                    type: object
                    properties:
                      delay:
                        nullable: true
                        description: One way, up to 5s. With a `profile`, `network.delay` is the client's alone.
                        x-kubernetes-preserve-unknown-fields: true
                      jitter:
                        nullable: true
                        description: Each packet's delay is uniform within this much of `delay`, as with netem.
                        x-kubernetes-preserve-unknown-fields: true
                      bandwidth:
                        nullable: true
                        description: 'IP bytes in each direction, with no burst: `50MB/s` or `100Mbit/s`. k is 1000.'
                        x-kubernetes-preserve-unknown-fields: true
                      loss:
                        nullable: true
                        description: Per packet and direction. The client's link loses nothing unless it sets its own.
                        x-kubernetes-preserve-unknown-fields: true
                      burst:
                        nullable: true
                        description: The chance that the packet after a lost one is lost too, up to 90%; `loss` is overall.
                        x-kubernetes-preserve-unknown-fields: true
                      mtu:
                        nullable: true
                        description: From 576, or from 1280 with IPv6.
                        x-kubernetes-int-or-string: true
                        minimum: 576
                        maximum: 65535
                  root:
                    nullable: true
                    description: Only the keys that it sets count, so only those are written out.
                    x-kubernetes-preserve-unknown-fields: true
                    type: object
                    properties:
                      delay:
                        nullable: true
                        description: One way, up to 5s. With a `profile`, `network.delay` is the client's alone.
                        x-kubernetes-preserve-unknown-fields: true
                      jitter:
                        nullable: true
                        description: Each packet's delay is uniform within this much of `delay`, as with netem.
                        x-kubernetes-preserve-unknown-fields: true
                      bandwidth:
                        nullable: true
                        description: 'IP bytes in each direction, with no burst: `50MB/s` or `100Mbit/s`. k is 1000.'
                        x-kubernetes-preserve-unknown-fields: true
                      loss:
                        nullable: true
                        description: Per packet and direction. The client's link loses nothing unless it sets its own.
                        x-kubernetes-preserve-unknown-fields: true
                      burst:
                        nullable: true
                        description: The chance that the packet after a lost one is lost too, up to 90%; `loss` is overall.
                        x-kubernetes-preserve-unknown-fields: true
                      mtu:
                        nullable: true
                        description: From 576, or from 1280 with IPv6.
                        x-kubernetes-int-or-string: true
                        minimum: 576
                        maximum: 65535
                  tld:
                    nullable: true
                    description: Only the keys that it sets count, so only those are written out.
                    x-kubernetes-preserve-unknown-fields: true
                    type: object
                    properties:
                      delay:
                        nullable: true
                        description: One way, up to 5s. With a `profile`, `network.delay` is the client's alone.
                        x-kubernetes-preserve-unknown-fields: true
                      jitter:
                        nullable: true
                        description: Each packet's delay is uniform within this much of `delay`, as with netem.
                        x-kubernetes-preserve-unknown-fields: true
                      bandwidth:
                        nullable: true
                        description: 'IP bytes in each direction, with no burst: `50MB/s` or `100Mbit/s`. k is 1000.'
                        x-kubernetes-preserve-unknown-fields: true
                      loss:
                        nullable: true
                        description: Per packet and direction. The client's link loses nothing unless it sets its own.
                        x-kubernetes-preserve-unknown-fields: true
                      burst:
                        nullable: true
                        description: The chance that the packet after a lost one is lost too, up to 90%; `loss` is overall.
                        x-kubernetes-preserve-unknown-fields: true
                      mtu:
                        nullable: true
                        description: From 576, or from 1280 with IPv6.
                        x-kubernetes-int-or-string: true
                        minimum: 576
                        maximum: 65535
                  sld:
                    nullable: true
                    description: Only the keys that it sets count, so only those are written out.
                    x-kubernetes-preserve-unknown-fields: true
                    type: object
                    properties:
                      delay:
                        nullable: true
                        description: One way, up to 5s. With a `profile`, `network.delay` is the client's alone.
                        x-kubernetes-preserve-unknown-fields: true
                      jitter:
                        nullable: true
                        description: Each packet's delay is uniform within this much of `delay`, as with netem.
                        x-kubernetes-preserve-unknown-fields: true
                      bandwidth:
                        nullable: true
                        description: 'IP bytes in each direction, with no burst: `50MB/s` or `100Mbit/s`. k is 1000.'
                        x-kubernetes-preserve-unknown-fields: true
                      loss:
                        nullable: true
                        description: Per packet and direction. The client's link loses nothing unless it sets its own.
                        x-kubernetes-preserve-unknown-fields: true
                      burst:
                        nullable: true
                        description: The chance that the packet after a lost one is lost too, up to 90%; `loss` is overall.
                        x-kubernetes-preserve-unknown-fields: true
                      mtu:
                        nullable: true
                        description: From 576, or from 1280 with IPv6.
                        x-kubernetes-int-or-string: true
                        minimum: 576
                        maximum: 65535
              middlebox:
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                type: object
                properties:
                  drop:
                    nullable: true
                    description: What it drops between the resolver and the servers.
                    x-kubernetes-preserve-unknown-fields: true
                  rate:
                    nullable: true
                    description: The share of matching packets that it drops.
                    x-kubernetes-preserve-unknown-fields: true
              adversary:
                nullable: true
                description: 'On the path: `forge-classical`, with the classical test keys, or `strip-post-quantum`. One of: none, forge-classical, strip-post-quantum.'
                x-kubernetes-preserve-unknown-fields: true
              workload:
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                type: object
                properties:
                  kind:
                    nullable: true
                    description: '`probe` sends one cache miss at a time. Giving `traffic` makes `replay` the default. One of: probe, replay, shotgun.'
                    x-kubernetes-preserve-unknown-fields: true
                  queries:
                    nullable: true
                    description: The probe's, in each round, up to 100,000.
                    x-kubernetes-int-or-string: true
                    minimum: 1
                    maximum: 100000
                  cache:
                    nullable: true
                    description: "`primed`: keys, delegations and cookies are known (for traffic, the TLDs'). `cold`: none. One of: primed, cold."
                    x-kubernetes-preserve-unknown-fields: true
                  zone:
                    nullable: true
                    description: "Whose server the probe asks: by default the SLD's or, when primed, the lowest `file`'s. One of: root, tld, sld."
                    x-kubernetes-preserve-unknown-fields: true
                  names:
                    nullable: true
                    description: "Which kind of answer the probe's names get. One of: existing, nxdomain, nodata, wildcard."
                    x-kubernetes-preserve-unknown-fields: true
                  qtype:
                    nullable: true
                    description: "The type that the probe asks for: by default A, but a TLD or the root its children's DS."
                    x-kubernetes-preserve-unknown-fields: true
                  timeout:
                    nullable: true
                    description: The client's wait for each try, from 1ms to 1m. In a ramp, half a step and at least 1s.
                    x-kubernetes-preserve-unknown-fields: true
                  retries:
                    nullable: true
                    description: How often the client asks again after a timeout, up to 10.
                    x-kubernetes-int-or-string: true
                    minimum: 0
                    maximum: 10
                  interval:
                    nullable: true
                    description: The probe's pause between an answer and the next query, up to 1h.
                    x-kubernetes-preserve-unknown-fields: true
                  traffic:
                    nullable: true
                    description: An import, `builtin:zipf` (the default), `builtin:random-subdomains` or `builtin:hosts`.
                    x-kubernetes-preserve-unknown-fields: true
                  speed:
                    nullable: true
                    description: 2 sends the traffic in half its time.
                    x-kubernetes-preserve-unknown-fields: true
                  copies:
                    nullable: true
                    description: 'Multiplies the clients, up to 1,000 times: each copy asks the same names, at other times.'
                    x-kubernetes-int-or-string: true
                    minimum: 1
                    maximum: 1000
                  rate:
                    nullable: true
                    description: Queries a second, up to a million and evenly spaced, in place of the traffic's own timing.
                    x-kubernetes-preserve-unknown-fields: true
                  duration:
                    nullable: true
                    description: Stops sending after this long, up to 1d. With `rate`, the traffic repeats until then.
                    x-kubernetes-preserve-unknown-fields: true
                  protocol:
                    nullable: true
                    description: "How the traffic's clients reach the resolver. One of: udp, tcp."
                    x-kubernetes-preserve-unknown-fields: true
                  generated:
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    type: object
                    properties:
                      domains:
                        nullable: true
                        description: How many domains the `builtin:` traffic draws from; with `builtin:hosts`, hosts.
                        x-kubernetes-int-or-string: true
                        minimum: 1
                        maximum: 2000000
                      clients:
                        nullable: true
                        description: How many clients ask.
                        x-kubernetes-int-or-string: true
                        minimum: 1
                        maximum: 100000
                      rate:
                        nullable: true
                        description: Queries a second, arriving at random. A ramp takes enough for its fastest step.
                        x-kubernetes-preserve-unknown-fields: true
                      duration:
                        nullable: true
                        description: How long the traffic is.
                        x-kubernetes-preserve-unknown-fields: true
                      exponent:
                        nullable: true
                        description: A domain's popularity is its rank to the minus this. 0 makes all alike.
                        x-kubernetes-preserve-unknown-fields: true
                  ramp:
                    nullable: true
                    description: Finds the highest rate at which 99% of queries are answered. `{}` takes the defaults.
                    x-kubernetes-preserve-unknown-fields: true
                    type: object
                    properties:
                      start:
                        nullable: true
                        description: Queries a second in the first step.
                        x-kubernetes-preserve-unknown-fields: true
                      limit:
                        nullable: true
                        description: No step is faster than this.
                        x-kubernetes-preserve-unknown-fields: true
                      step:
                        nullable: true
                        description: How long each rate is held.
                        x-kubernetes-preserve-unknown-fields: true
                  shotgun:
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    type: object
                    properties:
                      program:
                        nullable: true
                        description: The path of DNS Shotgun's `replay.py`, if it is not on PATH. For the local backend.
                        x-kubernetes-preserve-unknown-fields: true
              costly:
                nullable: true
                description: After the workload, asks for test zones that are costly to validate.
                x-kubernetes-preserve-unknown-fields: true
                type: object
                properties:
                  kind:
                    nullable: true
                    description: 'Many bad `signatures`, those with colliding `key-tags`, many `keys`, or none of them. One of: ordinary, signatures, key-tags, keys, random-subdomains.'
                    x-kubernetes-preserve-unknown-fields: true
                  count:
                    nullable: true
                    description: The bad signatures on an answer, or the extra keys, or with `key-tags` both. Up to 1,000.
                    x-kubernetes-int-or-string: true
                    minimum: 1
                    maximum: 1000
                  rate:
                    nullable: true
                    description: Costly queries a second, while other clients ask.
                    x-kubernetes-preserve-unknown-fields: true
                  duration:
                    nullable: true
                    description: How long that lasts. With the rate, it may come to 1,000 queries.
                    x-kubernetes-preserve-unknown-fields: true
              seed:
                nullable: true
                description: Decides the keys, the paths, the loss, the jitter and the order of cells.
                x-kubernetes-int-or-string: true
                minimum: 0
              capture:
                nullable: true
                description: Keeps a pcap of each round.
                x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - rule: self == oldSelf
              message: cannot be changed; create a new Experiment
          status:
            type: object
            properties:
              phase:
                type: string
                enum:
                - Pending
                - Queued
                - Running
                - Done
                - Failed
                - Refused
              run:
                type: string
                description: The run's id on the platform's volume.
              progress:
                type: string
                description: Finished rounds, of all cells' rounds.
              finishedRounds:
                type: integer
              latest:
                type: array
                description: The last to finish.
                items:
                  type: object
                  properties:
                    cell:
                      type: string
                    round:
                      type: integer
                    status:
                      type: string
                      enum:
                      - ok
                      - insecure
                      - unsupported
                      - invalid
                      - error
                    reason:
                      type: string
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    reason:
                      type: string
                    message:
                      type: string
                    lastTransitionTime:
                      type: string
            default:
              phase: Pending
              finishedRounds: 0
              latest: []
              conditions:
              - type: Finished
                status: 'False'
                reason: NoOperator
                message: No operator has seen this yet. Is charts/platform installed in this namespace?
