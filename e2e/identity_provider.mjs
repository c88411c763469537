// An OpenID provider on loopback for test_single_sign_on.py. A login is NAME or NAME+GROUP+GROUP.
import { createServer } from "node:http";
import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1", () => {
  const issuer = `http://localhost:${server.address().port}`;
  const provider = new Provider(issuer, {
    clients: [
      { client_id: "statelock", client_secret: "only-for-this-test", redirect_uris: [process.argv[2]] },
    ],
    claims: { email: ["email", "email_verified"], groups: ["groups"] },
    pkce: { required: () => true },
    findAccount(_, sub) {
      const [name, ...groups] = sub.split("+");
      const claims = { sub, email: `${name}@example.com`, email_verified: true, groups };
      return { accountId: sub, claims: () => claims };
    },
  });
  // Its own pages would load a font from another site.
  provider.use(async (context, next) => {
    await next();
    if (typeof context.body === "string") context.body = context.body.replace(/@import url\(.*?\);/g, "");
  });
  server.on("request", provider.callback());
  console.log(`listening on ${issuer}`);
});
