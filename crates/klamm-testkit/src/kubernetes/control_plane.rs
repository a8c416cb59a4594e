//! Starts etcd, the API server and the controller manager, and runs their clients.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use rcgen::KeyPair;
use sha2::{Digest, Sha256};

use super::api::Api;
use super::{audit, items};
use crate::conda::conda_programs;
use crate::{Authority, PATIENCE, Port, Process, Request, ScratchDir, wait_for, wait_until};

const PACKAGES: &[&str] = &[
    "etcd=3.4.16",
    "kubernetes-server=1.34.3",
    "kubernetes-client=1.34.3",
    "kubernetes-helm=4.2.0",
];

const ADMIN: &str = "admin";
pub(super) const CONTROLLERS: &str = "controllers";
pub(super) const KUBELET: &str = "kubelet";

const API_SERVER_FLAGS: &[&str] = &[
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    // An endpoint may not be on loopback.
    "--endpoint-reconciler-type=none",
    "--service-cluster-ip-range=10.96.0.0/16",
    "--service-account-issuer=https://kubernetes.default.svc",
    "--service-account-key-file=identity.pem",
    "--service-account-signing-key-file=identity.pem",
    "--tls-cert-file=identity.pem",
    "--tls-private-key-file=identity.pem",
    "--token-auth-file=tokens.csv",
    "--authorization-mode=RBAC",
    "--audit-policy-file=audit-policy.json",
    "--audit-log-path=audit.log",
    // This etcd is too old for streaming lists.
    "--feature-gates=WatchList=false",
    // The rest only makes the start cheaper.
    "--profiling=false",
    "--enable-priority-and-fairness=false",
    "--watch-cache=false",
    "--runtime-config=autoscaling/v1=false,autoscaling/v2=false,batch/v1=false,\
     certificates.k8s.io/v1=false,flowcontrol.apiserver.k8s.io/v1=false,resource.k8s.io/v1=false",
];

const CONTROLLER_MANAGER_FLAGS: &[&str] = &[
    "--kubeconfig=controllers.kubeconfig",
    "--secure-port=0",
    "--leader-elect=false",
    "--profiling=false",
    "--controllers=deployment-controller,replicaset-controller,statefulset-controller,\
     garbage-collector-controller,namespace-controller,serviceaccount-controller,\
     disruption-controller",
];

pub(super) struct ControlPlane {
    pub admin: Api,
    servers: Vec<Process>,
    programs: PathBuf,
    authority: Authority,
    /// What the tokens are made from, so that other users of the machine cannot guess them.
    secret: Vec<u8>,
    port: Port,
    etcd_ports: [Port; 2],
    etcd_data: ScratchDir,
    /// The servers' working directory, and every program's home.
    home: ScratchDir,
}

impl ControlPlane {
    pub fn start(crds: &str) -> Self {
        let (port, authority) = (Port::claim(), Authority::root());
        let secret = KeyPair::generate().expect("a key").serialize_der();
        let mut plane = Self {
            admin: Api::new(port.address(), &authority, &token(&secret, ADMIN)),
            servers: Vec::new(),
            programs: conda_programs("kubernetes", PACKAGES),
            authority,
            secret,
            port,
            etcd_ports: [Port::claim(), Port::claim()],
            etcd_data: ScratchDir::for_data("etcd"),
            home: ScratchDir::new("kubernetes"),
        };
        plane.write_files();
        plane.start_api_server();
        // The garbage collector takes half a minute to notice a definition that comes later.
        if !crds.trim().is_empty() {
            plane.install(crds);
        }
        plane.serve("kube-controller-manager", CONTROLLER_MANAGER_FLAGS, &[]);
        wait_until("the default service account", || {
            plane.assert_running();
            let path = "/api/v1/namespaces/default/serviceaccounts/default";
            plane.admin.get(path).is_some()
        });
        plane
    }

    fn write_files(&self) {
        let mut tokens = String::new();
        for user in [ADMIN, CONTROLLERS, KUBELET] {
            let token = token(&self.secret, user);
            tokens += &format!("{token},{user},{user},system:masters\n");
            let kubeconfig = self.admin.kubeconfig(&token, "default");
            self.home.write(&format!("{user}.kubeconfig"), kubeconfig);
        }
        self.home.write("tokens.csv", tokens);
        self.home.write("audit-policy.json", audit::policy());
        let identity = self.authority.issue("kube-apiserver");
        self.home
            .write("identity.pem", identity.key + &identity.chain);
    }

    fn start_api_server(&mut self) {
        let url = |port: &Port| format!("http://{}", port.address());
        let [client, peer] = self.etcd_ports.each_ref().map(url);
        let etcd = [
            format!("--data-dir={}", self.etcd_data.path().display()),
            format!("--listen-client-urls={client}"),
            format!("--advertise-client-urls={client}"),
            format!("--listen-peer-urls={peer}"),
            format!("--initial-advertise-peer-urls={peer}"),
            format!("--initial-cluster=default={peer}"),
        ];
        self.serve("etcd", &["--logger=zap", "--log-level=error"], &etcd);
        let addresses = [
            format!("--etcd-servers={client}"),
            format!("--secure-port={}", self.port.address().port()),
        ];
        self.serve("kube-apiserver", API_SERVER_FLAGS, &addresses);
        wait_for("the API server", PATIENCE, || {
            self.assert_running();
            match self.admin.try_send(Request::new("GET", "/readyz")) {
                Ok(reply) if reply.status == 200 => Ok(()),
                Ok(reply) => Err(reply.to_string()),
                Err(error) => Err(error.to_string()),
            }
        });
    }

    fn install(&self, crds: &str) {
        if let Err(errors) = self.run("kubectl", &["apply", "--server-side", "-f", "-"], crds) {
            panic!("cannot install the definitions: {errors}");
        }
        wait_until("the definitions to be established", || {
            let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
            let list = self.admin.get(path).expect("a list of definitions");
            items(&list["items"]).iter().all(|crd| {
                let mut conditions = items(&crd["status"]["conditions"]).iter();
                conditions.any(|it| it["type"] == "Established" && it["status"] == "True")
            })
        });
    }

    fn serve(&mut self, program: &str, flags: &[&str], addresses: &[String]) {
        let mut command = self.command(program);
        command.args(flags).args(addresses);
        command.current_dir(self.home.path());
        self.servers
            .push(Process::spawn(program, &mut command).quiet());
    }

    /// With none of the user's environment, which could lead to a cluster of theirs.
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.env_clear().env("HOME", self.home.path());
        // Go collects garbage less often, which trades memory for time.
        command.env("GOGC", "400");
        command
    }

    /// Runs a client as the administrator.
    #[track_caller]
    pub fn run(&self, program: &str, args: &[&str], input: &str) -> Result<String, String> {
        let kubeconfig = self.home.path().join(format!("{ADMIN}.kubeconfig"));
        let mut command = self.command(program);
        command.args(args).env("KUBECONFIG", kubeconfig);
        Process::run(program, &mut command, input)
    }

    pub fn api(&self, user: &str) -> Api {
        let token = token(&self.secret, user);
        Api::new(self.port.address(), &self.authority, &token)
    }

    pub fn audit_log(&self) -> String {
        let log = fs::read(self.home.path().join("audit.log")).expect("an audit log");
        String::from_utf8_lossy(&log).into_owned()
    }

    #[track_caller]
    pub fn assert_running(&self) {
        for server in &self.servers {
            server.assert_running();
        }
    }
}

fn token(secret: &[u8], user: &str) -> String {
    let digest = Sha256::new().chain_update(secret).chain_update(user);
    format!("{:x}", digest.finalize())
}
