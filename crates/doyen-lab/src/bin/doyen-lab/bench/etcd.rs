//! The three calls of etcd's gRPC API that a lock needs. Its JSON gateway would be slower.

use anyhow::{Context, Result};
use bytes::Bytes;
use h2::client::SendRequest;
use prost::Message;
use tokio::net::TcpStream;

/// Answers leave out the header, which is their first field.
#[derive(Message)]
struct Lease {
    #[prost(int64, tag = 2)]
    id: i64,
}

#[derive(Message)]
struct LeaseRequest {
    #[prost(int64, tag = 1)]
    seconds: i64,
}

/// With the lock's name and a lease it locks, and with the key that this gave it unlocks.
#[derive(Message)]
struct LockRequest {
    #[prost(bytes = "vec", tag = 1)]
    name: Vec<u8>,
    #[prost(int64, tag = 2)]
    lease: i64,
}

#[derive(Message)]
pub struct Held {
    #[prost(bytes = "vec", tag = 2)]
    key: Vec<u8>,
}

/// One connection and one lease, which all its locks share.
pub struct Etcd {
    connection: SendRequest<Bytes>,
    lease: i64,
}

impl Etcd {
    /// Connects to the server on the calling thread's host.
    pub async fn connect() -> Result<Self> {
        let stream = TcpStream::connect("127.0.0.1:2379").await?;
        stream.set_nodelay(true)?;
        let (connection, driver) = h2::client::handshake(stream).await?;
        tokio::spawn(driver);
        let mut etcd = Self {
            connection,
            lease: 0,
        };
        let request = LeaseRequest { seconds: 600 };
        etcd.lease = etcd
            .call::<Lease>("etcdserverpb.Lease/LeaseGrant", request)
            .await?
            .id;
        Ok(etcd)
    }

    pub async fn lock(&self, name: &str) -> Result<Held> {
        let (name, lease) = (name.into(), self.lease);
        self.call("v3lockpb.Lock/Lock", LockRequest { name, lease })
            .await
    }

    pub async fn unlock(&self, Held { key: name }: Held) -> Result<()> {
        self.call("v3lockpb.Lock/Unlock", LockRequest { name, lease: 0 })
            .await
    }

    async fn call<T: Message + Default>(&self, method: &str, message: impl Message) -> Result<T> {
        let request = http::Request::post(format!("http://localhost/{method}"));
        let request = request
            .header("content-type", "application/grpc")
            .body(())?;
        let mut connection = self.connection.clone().ready().await?;
        let (response, mut body) = connection.send_request(request, false)?;
        // A frame is a flag for compression, a length and the message.
        let length = u32::try_from(message.encoded_len())?.to_be_bytes();
        body.send_data(
            [&[0][..], &length, &message.encode_to_vec()]
                .concat()
                .into(),
            true,
        )?;
        let (head, mut body) = response.await?.into_parts();
        let mut frame = Vec::new();
        while let Some(chunk) = body.data().await.transpose()? {
            body.flow_control().release_capacity(chunk.len())?;
            frame.extend(chunk);
        }
        let refused = || format!("etcd refused {method}: {:?}", head.headers);
        Ok(T::decode(frame.get(5..).with_context(refused)?)?)
    }
}
