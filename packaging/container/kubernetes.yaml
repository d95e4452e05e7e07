# Three nodes, of which one runs the job. Put your own image and command in the StatefulSet.
apiVersion: v1
kind: Service
metadata:
  name: doyen
spec:
  clusterIP: None
  # Nodes have to find each other in order to become ready.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: doyen
  ports:
    - { name: peers, port: 7370, protocol: UDP }
    - { name: http, port: 7371 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: doyen
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: doyen
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: doyen
spec:
  serviceName: doyen
  # Changing this does not change who votes. `doyen member` does.
  replicas: 3
  # Founding needs every voter, so the first pod cannot be ready before the last starts.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: doyen
  template:
    metadata:
      labels:
        app.kubernetes.io/name: doyen
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Above stop-timeout, so that a node is not killed while its job drains.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        fsGroup: 7370
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: doyen
      containers:
        - name: doyen
          image: doyen
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --
            - sh
            - -c
            - while echo "working with token $DOYEN_TOKEN"; do sleep 1; done
          env:
            - name: DOYEN_NODE
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            - name: DOYEN_PEERS
              value: doyen-0=doyen-0.doyen,doyen-1=doyen-1.doyen,doyen-2=doyen-2.doyen
            - name: DOYEN_KEY_FILE
              value: /etc/doyen/doyen.key
            - name: DOYEN_HTTP
              value: 0.0.0.0:7371
          ports:
            - { name: peers, containerPort: 7370, protocol: UDP }
            - { name: http, containerPort: 7371 }
          # Standbys are ready too, so a rolling update waits until each node can vote again.
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          # No CPU limit: a throttled node misses heartbeats.
          resources:
            requests: { cpu: 50m, memory: 32Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: state, mountPath: /var/lib/doyen }
            - { name: key, mountPath: /etc/doyen, readOnly: true }
      volumes:
        - name: key
          secret: { secretName: doyen, defaultMode: 288 } # 0440
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 1Gi }
