// Package config reads the server's settings from STATELOCK_* environment variables.
package config

import (
	"time"
)

// The values of STATELOCK_AUTH_MODE.
const (
	AuthAPIKey = "api_key"
	AuthNone   = "none"
)

// MaxSessionURLTTL is the longest that a session URL may stay usable.
const MaxSessionURLTTL = time.Hour

// Settings holds every setting. Durations are written in seconds. A number must be
// positive unless its field is tagged zero:"ok". The doc and use tags make docs/settings.md.
type Settings struct {
	PolicyFile       string   `env:"POLICY_FILE" use:"common" envDefault:"policy.yaml" doc:"The policy file. The server does not start without it."`
	ExtraPolicyFiles []string `env:"EXTRA_POLICY_FILES" doc:"Further policy files, separated by commas. Policy ids must be unique over all files."`
	ArtifactDir      string   `env:"ARTIFACT_DIR" use:"common" envDefault:"artifacts" doc:"The folder that evidence is written to."`
	Debug            bool     `env:"DEBUG" use:"tuning" envDefault:"false" doc:"Keep latest.json in the evidence folder, which points at the newest action record."`
	Demo             bool     `env:"DEMO" envDefault:"false" doc:"Serve the demo pages under /demo/."`
	LogLevel         Level    `env:"LOG_LEVEL" envDefault:"INFO" doc:"DEBUG, INFO, WARNING, ERROR or CRITICAL."`

	SigningKeyFile string   `env:"SIGNING_KEY_FILE" use:"common" doc:"The key that signs evidence, which is made if the file is missing. By default statelock/signing.key in the user's configuration folder, such as ~/.config."`
	Witnesses      []string `env:"WITNESSES" doc:"Witnesses that countersign the evidence, each as KEY@URL, separated by commas."`
	RetentionDays  int      `env:"RETENTION_DAYS" use:"common" envDefault:"0" zero:"ok" doc:"Days after its end at which a session's local evidence is removed. With 0 it is kept."`
	S3Bucket       string   `env:"S3_BUCKET" use:"common" doc:"An S3 bucket that gets a copy of the evidence. The credentials are AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."`
	S3Prefix       string   `env:"S3_PREFIX" doc:"The folder within the bucket."`
	S3Endpoint     string   `env:"S3_ENDPOINT" doc:"The address of an S3-compatible server. By default Amazon's."`
	S3Region       string   `env:"S3_REGION" doc:"The bucket's region. By default the server is asked."`
	S3UseRole      bool     `env:"S3_USE_ROLE" envDefault:"false" doc:"Take the credentials from the AWS role of the machine, task or pod."`
	S3LockDays     int      `env:"S3_LOCK_DAYS" envDefault:"0" zero:"ok" doc:"Days of Object Lock retention for each object. With 0 the bucket's default applies."`
	S3LockMode     string   `env:"S3_LOCK_MODE" doc:"compliance, which nobody can lift, or governance. Needed with the lock's days."`

	AuthMode               string        `env:"AUTH_MODE" envDefault:"api_key" doc:"api_key, or none to admit any caller as the agent it names (for development only)."`
	AuthKeysFile           string        `env:"AUTH_KEYS_FILE" use:"common" doc:"The keys file. Needed unless the auth mode is none."`
	SessionURLTTL          time.Duration `env:"SESSION_URL_TTL" envDefault:"300" doc:"Seconds until an unused session URL expires, 3600 at most."`
	ViolationRegistrySize  int           `env:"VIOLATION_REGISTRY_SIZE" use:"tuning" envDefault:"1000" doc:"How many violations of each tenant GET /violations/ remembers."`
	AllowInternalAddresses bool          `env:"ALLOW_INTERNAL_ADDRESSES" envDefault:"false" doc:"Let a governed browser reach Statelock's own API, private addresses that no policy names, and link-local addresses, such as a cloud's metadata service."`

	OIDCIssuer       string   `env:"OIDC_ISSUER" doc:"The OpenID Connect provider at which reviewers and auditors may sign in, such as https://login.example.com. It needs the public URL."`
	OIDCClientID     string   `env:"OIDC_CLIENT_ID" doc:"Statelock's client id at that provider."`
	OIDCClientSecret string   `env:"OIDC_CLIENT_SECRET" doc:"That client's secret, unless it is a public client."`
	OIDCScopes       []string `env:"OIDC_SCOPES" envDefault:"email,profile" doc:"The scopes to ask for beside openid, separated by commas. Some providers need groups."`
	OIDCGroupsClaim  string   `env:"OIDC_GROUPS_CLAIM" envDefault:"groups" doc:"The claim whose values the keys file maps to roles and tenants."`

	SecretsFile           string `env:"SECRETS_FILE" use:"common" doc:"The file of secrets that agents type as placeholders. A missing value stops the start."`
	SavedSessionsKeyFile  string `env:"SAVED_SESSIONS_KEY_FILE" use:"common" doc:"The key that encrypts saved sessions, which are off without it. It is made if missing, and must be outside their folder and the evidence folder."`
	SavedSessionsDir      string `env:"SAVED_SESSIONS_DIR" doc:"The folder of saved sessions. By default it is saved-sessions in the evidence folder. It cannot be set with a database URL."`
	MaxConcurrentRequests int    `env:"MAX_CONCURRENT_REQUESTS" use:"tuning" envDefault:"4" doc:"How many Statelock.fetch requests one session may have running. A further one is declined."`

	DatabaseURL       string        `env:"DATABASE_URL" use:"common" doc:"Where reviews, limits, session URLs and, if it is set, saved sessions are kept: postgres://USER:PASSWORD@HOST/DATABASE or sqlite:PATH. By default state/statelock.db in the evidence folder."`
	ReviewTimeout     time.Duration `env:"REVIEW_TIMEOUT" use:"common" envDefault:"300" doc:"Seconds that an action waits for reviewers before it is blocked."`
	ReviewHistorySize int           `env:"REVIEW_HISTORY_SIZE" use:"tuning" envDefault:"1000" doc:"How many decided reviews of each tenant the review API keeps. The evidence keeps all."`

	StudioModel     string `env:"POLICY_STUDIO_MODEL" doc:"The model that Policy Studio discusses drafts with, such as ollama/qwen3:8b."`
	StudioAPIBase   string `env:"POLICY_STUDIO_API_BASE" doc:"The address of that model's server."`
	StudioAPIKey    string `env:"POLICY_STUDIO_API_KEY" doc:"The key for that model."`
	StudioLocalOnly bool   `env:"POLICY_STUDIO_LOCAL_ONLY" envDefault:"false" doc:"Let Policy Studio reach its model only on this machine or a private network."`

	RuleModules []string `env:"RULE_MODULES" doc:"Python modules with custom rules, as module names or .py paths, separated by commas."`
	Python      string   `env:"PYTHON" doc:"The interpreter that runs Python rules. By default python3."`
	Plugins     []string `env:"PLUGINS" envDefault:"auto" doc:"Which of a custom build's plugins run: auto for all, none, or their names, separated by commas."`

	WebhookURLs     []string `env:"WEBHOOK_URLS" doc:"Addresses that events are posted to, separated by commas."`
	WebhookSecret   []string `env:"WEBHOOK_SECRET" doc:"The secret that signs webhooks: whsec_ and base64. While changing it, give both, separated by a comma."`
	WebhookEvents   []string `env:"WEBHOOK_EVENTS" envDefault:"violation,review_requested,review_decided,session_closed" doc:"The events that webhooks get. There are also action_written and request_recorded."`
	SlackWebhookURL string   `env:"SLACK_WEBHOOK_URL" doc:"A Slack incoming webhook that is told of each waiting review."`

	PerceptionModel     string        `env:"PERCEPTION_MODEL" doc:"The vision model of visual_assert, as PREFIX/NAME. Without one, visual checks fail."`
	PerceptionAPIBase   string        `env:"PERCEPTION_API_BASE" doc:"The address of the model's server, in place of its provider's usual one."`
	PerceptionAPIKey    string        `env:"PERCEPTION_API_KEY" doc:"The key for the model's server."`
	PerceptionTimeout   time.Duration `env:"PERCEPTION_TIMEOUT" envDefault:"20" doc:"Seconds for one call to the model."`
	PerceptionRetries   int           `env:"PERCEPTION_RETRIES" envDefault:"1" zero:"ok" doc:"Further calls after an error, a timeout or an answer of the wrong form."`
	PerceptionLocalOnly bool          `env:"PERCEPTION_LOCAL_ONLY" envDefault:"false" doc:"Connect only to a model on this machine or a private network."`

	ChromiumPath         string        `env:"CHROMIUM_PATH" doc:"The browser to run. By default Statelock looks for an installed one."`
	ChromiumArgs         []string      `env:"CHROMIUM_ARGS" doc:"Extra Chromium flags, separated by spaces. Quote one that holds a space, as in a shell."`
	ChromiumSandbox      Sandbox       `env:"CHROMIUM_SANDBOX" envDefault:"auto" doc:"auto runs Chromium in its sandbox. Only a server that listens on loopback alone goes on without it where it cannot start. true refuses sessions where it cannot, and false never uses it."`
	ChromiumPoolSize     int           `env:"CHROMIUM_POOL_SIZE" envDefault:"0" zero:"ok" doc:"How many started, never-used browsers wait for sessions."`
	ChromiumProxy        string        `env:"CHROMIUM_PROXY" doc:"An HTTP proxy that browsers reach sites through: http://[USER:PASSWORD@]HOST:PORT."`
	ChromiumNoProxy      []string      `env:"CHROMIUM_NO_PROXY" doc:"Hosts, domains and address ranges that are reached without that proxy, separated by commas."`
	ChromiumCAFile       string        `env:"CHROMIUM_CA_FILE" doc:"A PEM file of further certificate authorities that browsers trust. It needs Linux and certutil."`
	ChromiumHangTimeout  time.Duration `env:"CHROMIUM_HANG_TIMEOUT" use:"tuning" envDefault:"60" zero:"ok" doc:"Seconds that the browser or a tab may give no answer before its session ends. With 0 there is no limit."`
	ChromiumStartTimeout time.Duration `env:"CHROMIUM_START_TIMEOUT" use:"tuning" envDefault:"30" doc:"Seconds for Chromium to start before the session is refused."`

	MaxSessions             int           `env:"MAX_SESSIONS" use:"common" envDefault:"50" doc:"How many sessions this server runs at once."`
	MaxSessionsPerAgent     int           `env:"MAX_SESSIONS_PER_AGENT" envDefault:"0" zero:"ok" doc:"How many sessions one agent may have at once, over all replicas. With 0 there is no limit."`
	MaxUnusedSessionURLs    int           `env:"MAX_UNUSED_SESSION_URLS" use:"tuning" envDefault:"100" doc:"How many unused session URLs one agent may hold."`
	MaxSessionLength        time.Duration `env:"MAX_SESSION_SECONDS" envDefault:"86400" zero:"ok" doc:"The longest that a session may last. With 0 there is no limit."`
	SessionIdleTimeout      time.Duration `env:"SESSION_IDLE_TIMEOUT" envDefault:"1800" zero:"ok" doc:"Seconds without a command after which a session ends. With 0 there is no limit."`
	MaxKeepAlive            time.Duration `env:"MAX_KEEP_ALIVE_SECONDS" envDefault:"600" zero:"ok" doc:"The most keep_alive_seconds that a session may ask for: how long it outlives its connection. With 0, none does."`
	MaxMessageBytes         int           `env:"MAX_MESSAGE_BYTES" use:"tuning" envDefault:"104857600" doc:"The largest CDP message that an agent may send (100 MiB, which is also the most)."`
	MaxUnreadBytes          int           `env:"MAX_UNREAD_BYTES" use:"tuning" envDefault:"268435456" doc:"The most that may wait for an agent to read it before its session ends (256 MiB)."`
	MaxSessionEvidenceBytes int           `env:"MAX_SESSION_EVIDENCE_BYTES" envDefault:"4294967296" zero:"ok" doc:"The most evidence that one session may store before it ends (4 GiB). With 0 there is no limit."`
	DrainTimeout            time.Duration `env:"DRAIN_TIMEOUT" envDefault:"20" zero:"ok" doc:"Seconds that running sessions get to finish after SIGTERM."`

	PublicURL      string `env:"PUBLIC_URL" use:"common" doc:"The address at which agents and people reach this server, such as https://statelock.example.com. Session URLs and links start with it."`
	AdvertiseURL   string `env:"ADVERTISE_URL" doc:"The address at which other replicas reach this one, such as http://10.0.0.7:8010. By default, the one that it listens on or reaches the database from."`
	TLSCertFile    string `env:"TLS_CERT_FILE" doc:"The server's certificate and its chain, in PEM form. With it the server speaks only TLS."`
	TLSKeyFile     string `env:"TLS_KEY_FILE" doc:"That certificate's private key."`
	MetricsAddress string `env:"METRICS_ADDRESS" doc:"HOST:PORT at which /metrics is served, without a key. By default it is not."`
	LogFormat      string `env:"LOG_FORMAT" envDefault:"text" doc:"text, or json for one object a line."`

	UploadDir               string `env:"UPLOAD_DIR" doc:"Where each session keeps its uploads until it ends. By default, the system's temporary folder."`
	UploadMaxFileBytes      int    `env:"UPLOAD_MAX_FILE_BYTES" envDefault:"104857600" doc:"The largest file that an agent may upload (100 MiB)."`
	UploadMaxSessionBytes   int    `env:"UPLOAD_MAX_SESSION_BYTES" envDefault:"524288000" doc:"The most that one session may upload (500 MiB)."`
	DownloadDir             string `env:"DOWNLOAD_DIR" doc:"Where each session keeps its downloads until it ends. By default, the system's temporary folder."`
	DownloadMaxFileBytes    int    `env:"DOWNLOAD_MAX_FILE_BYTES" envDefault:"104857600" doc:"The largest download (100 MiB). A larger one is cancelled."`
	DownloadMaxSessionBytes int    `env:"DOWNLOAD_MAX_SESSION_BYTES" envDefault:"524288000" doc:"The most that one session may download (500 MiB)."`

	CaptureTimeout         time.Duration `env:"CAPTURE_TIMEOUT" use:"tuning" envDefault:"2.5" doc:"Seconds for reading the page. An action whose page takes longer is blocked."`
	SettleTimeout          time.Duration `env:"SETTLE_TIMEOUT" use:"tuning" envDefault:"3" doc:"The longest wait, in seconds, for a post-condition to come true."`
	PostCaptureSettle      time.Duration `env:"POST_CAPTURE_SETTLE" use:"tuning" envDefault:"0.2" zero:"ok" doc:"Seconds that post-conditions keep watching a page that passes only because nothing has happened yet."`
	HeldResponseTimeout    time.Duration `env:"HELD_RESPONSE_TIMEOUT" use:"tuning" envDefault:"10" doc:"Seconds for the browser to answer a commit action, for a page load or a write that it started, and for a busy page to say who started a request."`
	ViolationCloseDelay    time.Duration `env:"VIOLATION_CLOSE_DELAY" use:"tuning" envDefault:"0.5" zero:"ok" doc:"Seconds that the connection stays open after the agent is told of a violation."`
	GuardReadyTimeout      time.Duration `env:"GUARD_READY_TIMEOUT" use:"tuning" envDefault:"10" doc:"Seconds that a command for a new page or iframe waits while Statelock sets it up."`
	CDPCommandTimeout      time.Duration `env:"CDP_COMMAND_TIMEOUT" use:"tuning" envDefault:"5" doc:"Seconds for the browser to answer one of Statelock's own commands."`
	AttributionTimeout     time.Duration `env:"ATTRIBUTION_TIMEOUT" use:"tuning" envDefault:"1" doc:"Seconds to learn who started a request before it is recorded as unknown."`
	NavigationStallTimeout time.Duration `env:"NAVIGATION_STALL_TIMEOUT" use:"tuning" envDefault:"10" doc:"Seconds that a page load may be stuck inside Chromium before the session ends."`
	TrustedSubmitWindow    time.Duration `env:"TRUSTED_SUBMIT_WINDOW" use:"tuning" envDefault:"3" doc:"Seconds for which a form's navigation or another request is credited to the real input before it."`
	AgentNavigationWindow  time.Duration `env:"AGENT_NAVIGATION_WINDOW" use:"tuning" envDefault:"10" doc:"Seconds for which a page load is credited to the agent's navigation command."`
	ReplayScriptClicks     bool          `env:"REPLAY_SCRIPT_CLICKS" use:"tuning" envDefault:"true" doc:"Turn element.click() in agent code into a real, governed click. When false it is a violation."`
	ReplayWait             time.Duration `env:"REPLAY_WAIT" use:"tuning" envDefault:"10" doc:"Seconds that the agent's next command waits for such a click."`
	MemorySettle           time.Duration `env:"MEMORY_SETTLE" use:"tuning" envDefault:"0.5" zero:"ok" doc:"Seconds after a page load at which remembered fields are read again."`
}
